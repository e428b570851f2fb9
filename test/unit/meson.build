unit_topics = [
    'base/addr',
    'base/interval_tree',
    'base/private_heap',
    'base/timer',
    'memory/copy',
    'memory/guard',
    'memory/page_map',
    'memory/regions',
    'net/neighbour',
    'stats/cache',
    'stats/ledger',
    'stats/records',
    'stats/sets',
    'stats/slabs',
    'transport/tables',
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
    name = topic.underscorify()
    test(name, unit, args: name, suite: ['unit', more_suites.get(name, [])], timeout: 120)
endforeach

subdir('control')
subdir('drivers')
