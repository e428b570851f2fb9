# test_order.py links this with checker.cc, which provides the sanitizer's hooks.
is_instrumented = get_option('b_sanitize') != 'none' or get_option('b_coverage')
if cc.get_id() == 'gcc' and not is_instrumented and not meson.is_cross_build()
    checked_sources = files(
        '../../drivers/local/channel.c',
        '../../drivers/local/lossless.c',
        '../../drivers/local/pool.c',
        '../../drivers/local/queue.c',
        '../../drivers/local/stream.c',
        '../../drivers/local/wakeup.c',
        '../../lib/base/host.c',
        '../../lib/base/interval_tree.c',
        '../../lib/device/loop.c',
        '../../lib/device/work.c',
        '../../lib/memory/direct/grant.c',
        '../../lib/memory/direct/remote.c',
        '../../lib/memory/unmap/lost_pages.c',
        '../../lib/memory/unmap/tracker.c',
        '../../lib/stats/records.c',
    )
    static_library('scenarios',
        checked_sources, 'engine.c', 'kernel.c', 'local.c', 'memory.c', 'rings.c', 'stats.c',
        include_directories: ['kernel', includes],
        dependencies: dpdk,
        c_args: [
            '-fsanitize=thread',
            '--param=tsan-distinguish-volatile=1',
            '--param=tsan-instrument-func-entry-exit=0',
            # addr2line names wrong files in version 5.
            '-gdwarf-4',
            '-fno-builtin',
            '-U_FORTIFY_SOURCE',
            '-Dmemcpy=checker_memcpy',
            '-Dmemset=checker_memset',
            '-Dsched_yield=checker_yield',
            '-DSTORES_KEEP_ORDER=0',
        ],
        # Each access keeps its own call, and its line.
        override_options: ['optimization=0', 'b_lto=false'],
    )
endif
