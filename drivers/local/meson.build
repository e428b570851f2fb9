includes += include_directories('.')
sources += files(
    'audit.c', 'bindings.c', 'channel.c', 'doorbell.c', 'local.c', 'multicast.c', 'pool.c',
    'proc_slot.c', 'process.c', 'queue.c', 'rundir.c', 'stream.c',
)
public_headers += files('uroce_local.h')
