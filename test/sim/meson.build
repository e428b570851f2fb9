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
sim_sources = files(
    'harness/calls.c',
    'harness/ends.c',
    'harness/events.c',
    'harness/expect.c',
    'harness/frame.c',
    'harness/ledger.c',
    'harness/link.c',
    'harness/packet.c',
    'harness/script.c',
    'harness/sim.c',
    'harness/sim_cm.c',
    'harness/traffic.c',
)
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
