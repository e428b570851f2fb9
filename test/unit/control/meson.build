control_tests = executable('test_control',
    'fixture.c',
    'test_call.c',
    'test_table.c',
    'test_telemetry.c',
    'test_value.c',
    '../../runner.c',
    include_directories: include_directories('../..'),
    dependencies: [uroce_control, dependency('cmocka')],
    build_by_default: false,
)

foreach topic : ['call', 'table', 'telemetry', 'value']
    test('control_' + topic, control_tests, args: topic, suite: 'unit')
endforeach
