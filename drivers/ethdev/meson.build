includes += include_directories('.')
sources += files('af_packet.c', '../pair/pair.c', 'port.c', 'queue.c', 'traits.c', '../../lib/link/dpdk/xstats.c')
public_headers += files('uroce_ethdev.h')
