# The copies let the script run from the build directory.
foreach module : ['__init__', 'hosts', 'main', 'options', 'plot', 'results', 'runs', 'telemetry']
    import('fs').copyfile(module + '.py',
        install: true,
        install_dir: get_option('datadir') / 'uroce/uroce_sweep',
    )
endforeach
