ibverbs = dependency('libibverbs', required: false, disabler: true)
rdmacm = dependency('librdmacm', required: false, disabler: true)
verbs_header = ibverbs.partial_dependency(compile_args: true)

scenarios = static_library('scenarios',
    'peer/batch.c',
    'peer/flushes.c',
    'peer/main.c',
    'peer/message.c',
    'peer/operations.c',
    'peer/reliable.c',
    'peer/scenarios.c',
    'peer/session.c',
    'peer/unreliable.c',
    'peer/windows.c',
    dependencies: verbs_header,
)
executable('peer-verbs', 'peer/backend_verbs.c', 'peer/queues_verbs.c',
    link_whole: scenarios,
    include_directories: '../../lib',
    dependencies: [ibverbs, rdmacm],
)
executable('peer-uroce', 'peer/backend_uroce.c', 'peer/queues_uroce.c',
    link_whole: scenarios,
    dependencies: [uroce, verbs_header],
)
