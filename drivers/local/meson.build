includes += include_directories('.')
sources += files(
    'channel.c', 'claims.c', 'greeting.c', 'groups.c', 'home.c', 'local.c',
    'queue.c', 'ring.c', 'seat.c',
)
public_headers += files('uroce_local.h')
