includes += include_directories('.')
sources += files(
    'af_packet.c', 'monitor.c', 'port.c', 'queue.c', 'ring_ports.c', 'settings.c', 'start.c',
    'steering.c', 'traits.c',
)
public_headers += files('uroce_ethdev.h')
