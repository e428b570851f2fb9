# Examples to copy: nothing is installed where a running system would pick it up.
examples_dir = get_option('datadir') / 'uroce'

install_data('alerts.yml', 'dashboard.json', 'prometheus.yml', 'uroce.conf',
    install_dir: examples_dir,
)
foreach service : ['uroce.service', 'uroce-exporter.service']
    configure_file(
        input: service + '.in',
        output: service,
        configuration: {'bindir': get_option('prefix') / get_option('bindir')},
        install_dir: examples_dir,
    )
endforeach

install_subdir('completions', install_dir: get_option('datadir') / 'bash-completion')
