includes += include_directories('.')
sources += files(
    'balance.c', 'channel.c', 'claims.c', 'doorbell.c', 'groups.c', 'home.c', 'local.c',
    'pool.c', 'process.c', 'queue.c', 'seat.c', 'stream.c',
)
public_headers += files('uroce_local.h')
