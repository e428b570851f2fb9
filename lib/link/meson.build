includes += include_directories('.')
public_headers += files('uroce_link.h', 'uroce_sharing.h')
sources += files(
    'dpdk/describe.c', 'dpdk/dpdk_port.c', 'dpdk/mbuf_queue.c', 'dpdk/xstats.c', 'wrapper.c',
)
