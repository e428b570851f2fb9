# Replies, tables and values: what a client needs too, without DPDK.
uroce_text = declare_dependency(
    link_with: static_library('uroce_text', 'reply.c', 'table.c', 'text.c', 'value.c',
        include_directories: includes,
        dependencies: jansson,
    ),
    include_directories: [includes, include_directories('.')],
    dependencies: jansson,
)

control_sources = files(
    'call.c',
    'capture_commands.c',
    'control.c',
    'device_commands.c',
    'impair_commands.c',
    'mr_commands.c',
    'optional_commands.c',
    'page.c',
    'qp_commands.c',
    'set_commands.c',
    'stats_commands.c',
    'suggest.c',
    'syntax.c',
    'telemetry.c',
)

uroce_control = declare_dependency(
    link_with: static_library('uroce_control', control_sources, dependencies: [uroce, jansson]),
    dependencies: [uroce_text, uroce],
)
