# All of the static DPDK, but for the drivers that no port needs, and those that stand on the real
# libibverbs, whose place the verbs library has taken.
port_libs = []
# A cross file has the first name.
pkg_config = find_program('pkgconfig', 'pkg-config')
foreach word : run_command(pkg_config, '--static', '--libs', 'libdpdk', check: true).stdout().split()
    wanted = true
    foreach part : [
        '-lrte_', '--export-dynamic', 'mlx', 'mana', 'rdmav', '-libverbs', '-lefa', 'IPSec_MB',
        'librte_crypto_', 'librte_compress_', 'librte_baseband_', 'librte_regex_', 'librte_vdpa_',
        'librte_event_', 'librte_common_qat', 'cnxk',
        '-ldbus', '-lsystemd', # only a static libpcap needs these
    ]
        wanted = wanted and not word.contains(part)
    endforeach
    port_libs += wanted ? word : []
endforeach

port_sources = files('eal.c', 'plugin.c', 'quirks.c')
port_link_args = port_libs + [
    '-Wl,--no-undefined',
    '-Wl,--version-script=' + meson.current_source_dir() / 'plugin.map',
    '-Wl,--wrap=dlopen,--wrap=socket,--wrap=bind,--wrap=openlog',
    '-Wl,--wrap=accept,--wrap=setsockopt,--wrap=rte_intr_callback_unregister',
]
