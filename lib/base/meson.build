includes += include_directories('.')
sources += files(
    'addr.c', 'checkers.c', 'contention.c', 'directory.c', 'host.c', 'log.c', 'log_dpdk.c',
    'mapping.c', 'message.c', 'netdev.c', 'private_heap.c', 'process_stat.c', 'thread.c', 'timer.c',
    'trace.c', 'trace_register.c',
)
freestanding_sources += files('interval_tree.c', 'procfs.c')
public_headers += files('uroce_base.h')
