# Neither a baseline nor a load may change with the build's options.
steady = ['optimization=2', 'b_lto=false']

alias_target('bench-programs', uroce_app, uroce_stat, uroce_run, uroce_verbs,
    executable('limit', 'limit.c', dependencies: crc, override_options: steady),
    executable('udp-limit', 'udp_limit.c', dependencies: crc, override_options: steady),
    executable('weigh', 'weigh.c', include_directories: includes, link_with: uroce_shared,
        dependencies: dpdk,
    ),
    executable('verbs-bench',
        'verbs/all_to_all.c',
        'verbs/allocation.c',
        'verbs/connections.c',
        'verbs/main.c',
        'verbs/processes.c',
        'verbs/queues.c',
        'verbs/round_trips.c',
        'verbs/setup.c',
        'verbs/stream.c',
        'verbs/threads.c',
        dependencies: [ibverbs, rdmacm, threads],
        override_options: steady,
    ),
)
