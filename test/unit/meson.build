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
    'stats/file',
    'stats/migration',
    'stats/records',
    'stats/schemas',
    'stats/sets',
    'stats/settings',
    'stats/slabs',
    'transport/tables',
    'verbs/clock',
    'verbs/progress_states',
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

if not meson.is_cross_build()
    test('headers_from_cxx', find_program('device/headers_from_cxx.py'),
        args: [uroce_shared, public_headers],
        suite: 'unit',
        timeout: 120,
    )
endif

subdir('control')
subdir('drivers')
