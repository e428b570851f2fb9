scdoc = find_program('scdoc')
foreach page : ['uroce.1', 'uroce-run.1', 'uroce-stat.1', 'uroce-sweep.1', 'uroce.conf.5']
    custom_target(page,
        input: 'man' / page + '.scd',
        output: page,
        command: scdoc,
        feed: true,
        capture: true,
        install: true,
        install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
    )
endforeach

# Laid out as in the source, so that the README's links hold.
manual_dir = get_option('datadir') / 'doc/uroce'
install_data('../README.md', '../CHANGELOG.md', install_dir: manual_dir)
install_subdir('.',
    install_dir: manual_dir / 'doc',
    strip_directory: true,
    exclude_directories: 'man',
    exclude_files: 'meson.build',
)
