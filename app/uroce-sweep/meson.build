configure_file(
    input: 'uroce-sweep.in',
    output: 'uroce-sweep',
    configuration: {'datadir': get_option('datadir'), 'version': meson.project_version()},
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
)
subdir('uroce_sweep')
