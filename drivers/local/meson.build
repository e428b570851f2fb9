includes += include_directories('.')
sources += files(
    'audit.c', 'bindings.c', 'channel.c', 'doorbell.c', 'event_fifo.c', 'forwarder.c', 'layout.c',
    'local.c', 'lossless.c', 'multicast.c', 'pool.c', 'proc_slot.c', 'process.c', 'queue.c',
    'rundir.c', 'shm.c', 'steer.c', 'stream.c', 'uplink.c', 'via.c', 'wakeup.c', 'xrc.c',
)
public_headers += files('uroce_local.h')
