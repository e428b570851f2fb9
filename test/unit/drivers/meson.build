driver_test_sources = files('../../heap.c', 'capture.c', 'fake_link.c', 'impair.c')

driver_tests = executable('test_drivers', driver_test_sources, 'local.c', 'seated.c', 'seats.c',
    dependencies: [uroce, test_runner],
)
foreach topic : ['capture', 'impair', 'local', 'seats']
    test('drivers_' + topic, driver_tests, args: topic, suite: 'unit', timeout: 120)
endforeach
