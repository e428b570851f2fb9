control_sources = files(
    'call.c',
    'control.c',
    'device_commands.c',
    'optional_commands.c',
    'qp_commands.c',
    'reply.c',
    'set_commands.c',
    'stats_commands.c',
    'suggest.c',
    'syntax.c',
    'table.c',
    'telemetry.c',
    'text.c',
    'value.c',
)

uroce_control = declare_dependency(
    link_with: static_library('uroce_control', control_sources, dependencies: [uroce, jansson]),
    include_directories: include_directories('.'),
    dependencies: [uroce, jansson],
)
