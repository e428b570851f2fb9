includes += include_directories('.')
public_headers += files('uroce_link.h', 'uroce_sharing.h')
sources += files(
    'bottleneck.c', 'bottleneck_link.c', 'bottleneck_settings.c',
    'dpdk/describe.c', 'dpdk/dpdk_port.c', 'dpdk/mbuf_queue.c', 'dpdk/xstats.c', 'wrapper.c',
)
