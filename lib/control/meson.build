# Replies, tables and values: what a client needs too, without DPDK.
text_static = static_library('uroce_text', 'parse.c', 'reply.c', 'table.c', 'text.c', 'value.c',
    include_directories: includes,
    dependencies: jansson,
)
uroce_text = declare_dependency(
    link_with: text_static,
    include_directories: [includes, include_directories('.')],
    dependencies: jansson,
)

control_sources = files(
    'answer.c',
    'call.c',
    'capture_commands.c',
    'control.c',
    'device_commands.c',
    'drivers.c',
    'drivers_eal.c',
    'eal_guard.c',
    'impair_commands.c',
    'mr_commands.c',
    'optional_commands.c',
    'options.c',
    'page.c',
    'qp_commands.c',
    'relay.c',
    'server.c',
    'set_commands.c',
    'sockets.c',
    'stats_commands.c',
    'suggest.c',
    'syntax.c',
    'telemetry.c',
)

control_static = static_library('uroce_control', control_sources, dependencies: [uroce, jansson])
uroce_control = declare_dependency(
    link_with: control_static,
    dependencies: [uroce_text, uroce],
)
