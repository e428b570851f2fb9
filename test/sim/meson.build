sim_topics = [
    'cm_crowd',
    'cm_lifecycle',
    'cm_messages',
    'completions',
    'device',
    'drops',
    'engines',
    'loss',
    'mutation',
    'network',
    'ops',
    'paging',
    'posting',
    'pressure',
    'protection',
    'random',
    'requests',
    'responses',
    'retries',
    'states',
]
sim_sources = files(
    'harness/ends.c',
    'harness/expect.c',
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
    dependencies: [uroce, test_support],
)
foreach topic : sim_topics
    test(topic, sim, args: topic, suite: 'sim', timeout: 120)
endforeach
