unit_topics = [
    'base/addr',
    'base/timer',
    'memory/guard',
    'memory/page_map',
    'memory/regions',
    'net/neighbour',
    'stats/cache',
    'stats/ledger',
    'stats/records',
    'stats/sets',
    'stats/slabs',
    'wire/captures',
    'wire/icrc',
    'wire/numbers',
]
unit_sources = []
foreach topic : unit_topics
    unit_sources += files(topic + '.c')
endforeach

unit = executable('unit', unit_sources, dependencies: [uroce, test_support])
foreach topic : unit_topics
    test(topic.underscorify(), unit, args: topic.underscorify(), suite: 'unit', timeout: 120)
endforeach

stats_tsan = executable('stats-tsan',
    'stats/cache.c',
    'stats/records.c',
    'stats/sets.c',
    'stats/slabs.c',
    '../heap.c',
    '../../lib/base/host.c',
    '../../lib/base/mapping.c',
    stats_sources,
    include_directories: includes,
    dependencies: [test_runner, threads, dpdk.partial_dependency(compile_args: true, includes: true)],
    c_args: '-fsanitize=thread',
    link_args: '-fsanitize=thread',
    override_options: ['b_sanitize=none', 'b_lto=false'],
)
# ThreadSanitizer can't start where addresses are randomised over 32 bits. Docker forbids setarch -R.
can_fix_addresses = run_command('setarch', '-R', 'true', check: false).returncode() == 0
foreach topic : ['stats_cache', 'stats_records', 'stats_sets', 'stats_slabs']
    test(topic + '_tsan', find_program('env'),
        args: [can_fix_addresses ? ['setarch', '-R'] : [], stats_tsan, topic],
        suite: 'unit',
        timeout: 120,
    )
endforeach
subdir('control')
subdir('drivers')
