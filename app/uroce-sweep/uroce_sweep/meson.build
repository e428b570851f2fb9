# The copies let the script run from the build directory.
foreach module : ['__init__', 'hosts', 'main', 'options', 'plot', 'results', 'runs', 'telemetry']
    configure_file(
        input: module + '.py',
        output: module + '.py',
        copy: true,
        install_dir: get_option('datadir') / 'uroce/uroce_sweep',
    )
endforeach
