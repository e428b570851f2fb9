includes += include_directories('.')
sources += files('af_packet.c', 'pair.c', 'port.c', 'queue.c', 'traits.c', 'xstats.c')
public_headers += files('uroce_ethdev.h')
