includes += include_directories('.')
sources += files('af_packet.c', 'port.c', 'queue.c', 'ring_ports.c', 'traits.c')
public_headers += files('uroce_ethdev.h')
