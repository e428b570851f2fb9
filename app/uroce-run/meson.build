installed_libraries = run_command(
    'realpath', '--canonicalize-missing', '--no-symlinks',
    '--relative-to', get_option('prefix') / get_option('bindir'),
    get_option('prefix') / verbs_directory,
    check: true,
).stdout().strip()

uroce_run = executable('uroce-run',
    'main.c', 'network.c', 'options.c', 'preload.c', 'program.c', config_sources,
    c_args: '-DINSTALLED_LIBRARIES="@0@"'.format(installed_libraries),
    dependencies: [uroce_hidden, netlink],
    # So that asking for this program builds all that it needs.
    link_depends: [uroce_verbs, uroce_port],
    install: true,
)
