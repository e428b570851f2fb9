control_tests = executable('test_control',
    'fixture.c',
    'test_call.c',
    'test_table.c',
    'test_telemetry.c',
    'test_value.c',
    dependencies: [uroce_control, test_runner],
)

foreach topic : ['call', 'table', 'telemetry', 'value']
    test('control_' + topic, control_tests, args: topic, suite: 'unit')
endforeach
