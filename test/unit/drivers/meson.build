driver_tests = executable('test_drivers',
    '../../heap.c', 'capture.c', 'fake_link.c', 'impair.c', 'local.c', 'local_procs.c',
    'proc_slots.c',
    dependencies: [uroce, test_runner],
)
foreach topic : ['capture', 'impair', 'local', 'seats']
    name = 'drivers_' + topic
    test(name, driver_tests, args: topic, suite: ['unit', more_suites.get(name, [])], timeout: 120)
endforeach
