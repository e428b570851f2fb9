driver_test_sources = files('../../heap.c', 'capture.c', 'fake_link.c', 'impair.c')

driver_tests = executable('test_drivers', driver_test_sources, 'local.c', 'seated.c', 'seats.c',
    dependencies: [uroce, test_runner],
)
foreach topic : ['capture', 'impair', 'local', 'seats']
    test('drivers_' + topic, driver_tests, args: topic, suite: 'unit', timeout: 120)
endforeach

drivers_tsan = executable('drivers-tsan',
    driver_test_sources,
    capture_sources,
    impair_sources,
    '../../../lib/base/host.c',
    '../../../lib/base/thread.c',
    '../../../lib/link/wrapper.c',
    '../../../lib/wire/ip.c',
    include_directories: includes,
    dependencies: [
        test_runner,
        threads,
        pcap,
        dpdk.partial_dependency(compile_args: true, includes: true),
    ],
    c_args: '-fsanitize=thread',
    link_args: '-fsanitize=thread',
    override_options: ['b_sanitize=none', 'b_lto=false'],
)
test('drivers_capture_tsan', find_program('env'),
    args: [can_fix_addresses ? ['setarch', '-R'] : [], drivers_tsan, 'capture'],
    suite: 'unit',
    timeout: 120,
)
