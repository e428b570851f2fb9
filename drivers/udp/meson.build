includes += include_directories('.')
sources += files(
    'host.c', 'multicast.c', 'reports.c', 'rx.c', 'sharing.c', 'sockets.c', 'steering.c', 'tx.c',
    'udp.c',
)
public_headers += files('uroce_udp.h')
