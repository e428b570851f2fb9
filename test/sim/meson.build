sim_topics = [
    'cm_crowd',
    'cm_lifecycle',
    'cm_messages',
    'cm_reasons',
    'completions',
    'coverage',
    'dead_peers',
    'device',
    'drops',
    'engines',
    'event_log',
    'groups',
    'iw_stats',
    'loss',
    'mutation',
    'network',
    'ops',
    'optional',
    'page_advice',
    'page_churn',
    'page_errors',
    'page_faults',
    'page_loss',
    'page_slices',
    'page_waits',
    'posting',
    'pressure',
    'protection',
    'random',
    'reasons',
    'refusal_reasons',
    'requests',
    'responses',
    'retries',
    'sets',
    'states',
]
sim_harness = files(
    'harness/calls.c',
    'harness/ends.c',
    'harness/events.c',
    'harness/expect.c',
    'harness/ledger.c',
    'harness/link.c',
    'harness/packet.c',
    'harness/paged.c',
    'harness/pagers.c',
    'harness/script.c',
    'harness/sim.c',
    'harness/sim_cm.c',
    'harness/traffic.c',
)
sim_sources = sim_harness
foreach topic : sim_topics
    sim_sources += files(topic + '.c')
endforeach

sim = executable('sim', sim_sources,
    include_directories: 'harness',
    c_args: '-DCOUNTER_REFERENCE="@0@"'.format(counter_page),
    dependencies: [uroce, test_support],
)
foreach topic : sim_topics
    test(topic, sim, args: topic, suite: 'sim', timeout: 120)
endforeach

# The library is built again for each, with little optimisation so that this is quick.
foreach name, sanitizers : {'asan': 'address,undefined', 'tsan': 'thread'}
    sanitized = executable('sim-' + name, sources, sim_harness,
        'page_churn.c',
        'page_waits.c',
        include_directories: [includes, 'harness'],
        dependencies: [library_deps, test_support],
        c_args: ['-fsanitize=' + sanitizers, '-fno-sanitize-recover=all', '-g1'],
        link_args: '-fsanitize=' + sanitizers,
        override_options: ['b_sanitize=none', 'b_lto=false', 'optimization=g', 'debug=false'],
    )
    foreach topic : ['page_churn', 'page_waits']
        test(topic + '_' + name, find_program('env'),
            args: [can_fix_addresses ? ['setarch', '-R'] : [], sanitized, topic],
            suite: 'sim',
            timeout: 120,
        )
    endforeach
endforeach
