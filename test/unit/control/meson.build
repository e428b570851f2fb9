control_tests = executable('test_control',
    'fixture.c',
    'test_call.c',
    'test_table.c',
    'test_telemetry.c',
    'test_value.c',
    dependencies: [uroce_control, test_runner],
)

foreach topic : ['call', 'table', 'telemetry', 'value']
    name = 'control_' + topic
    test(name, control_tests, args: topic, suite: ['unit', more_suites.get(name, [])])
endforeach
