driver_tests = executable('test_drivers',
    '../../heap.c', 'capture.c', 'fake_link.c', 'impair.c', 'local.c', 'local_procs.c',
    'local_xrc.c', 'proc_slots.c',
    dependencies: [uroce, test_runner],
)
foreach topic : ['capture', 'impair', 'local', 'local_xrc', 'proc_slots']
    name = 'drivers_' + topic
    test(name, driver_tests, args: topic, suite: ['unit', more_suites.get(name, [])], timeout: 120)
endforeach

# A program of its own, because it starts EAL, and needs the C library's bind.
contract_tests = executable('test_link_contract',
    'contract.c', 'contract_drivers.c', 'pair.c',
    '../../sim/harness/frame.c', '../../sim/harness/link.c', '../../sim/harness/packet.c',
    dependencies: [uroce, test_runner],
)
foreach topic : ['contract', 'pair']
    name = 'drivers_' + topic
    test(name, contract_tests, args: topic, suite: ['unit', more_suites.get(name, [])], timeout: 300)
endforeach

# This one replaces some of DPDK's functions.
ethdev_tests = executable('test_ethdev', 'ethdev.c', 'mock_nic.c',
    dependencies: [uroce, test_runner, cc.find_library('rte_bus_vdev')],
)
test('drivers_ethdev', ethdev_tests, args: 'ethdev', suite: ['unit', 'threads'], timeout: 120)
