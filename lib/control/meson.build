# The headers are in this folder, and the sources in one folder for each job:
#   commands/   the command table, its two parsers, and its rows
#   telemetry/  the two servers, their sockets, and requests between processes
#   text/       typed values, JSON replies, tables and messages
#   eal/        what comes before and around rte_eal_init

# The part of text/ that needs no DPDK.
text_sources = files(
    'text/reply.c',
    'text/string.c',
    'text/table.c',
    'text/unwrap.c',
    'text/value.c',
)
text_static = static_library('uroce_text', text_sources,
    include_directories: includes,
    dependencies: jansson,
)
uroce_text = declare_dependency(
    link_with: text_static,
    include_directories: [includes, include_directories('.')],
    dependencies: jansson,
)

control_sources = files(
    'commands/bottleneck_commands.c',
    'commands/call.c',
    'commands/capture_commands.c',
    'commands/cc_commands.c',
    'commands/device_commands.c',
    'commands/impair_commands.c',
    'commands/mr_commands.c',
    'commands/optional_commands.c',
    'commands/page.c',
    'commands/qp_commands.c',
    'commands/set_commands.c',
    'commands/setting.c',
    'commands/stats_commands.c',
    'commands/suggest.c',
    'commands/syntax.c',
    'commands/table.c',
    'eal/guard.c',
    'eal/prepare.c',
    'link/drivers.c',
    'link/drivers_eal.c',
    'link/shared_impairment.c',
    'link/shared_port.c',
    'telemetry/api.c',
    'telemetry/directory.c',
    'telemetry/dpdk_server.c',
    'telemetry/forward.c',
    'telemetry/request.c',
    'telemetry/server.c',
    'telemetry/socket.c',
    'text/addrs.c',
    'text/log.c',
)

control_static = static_library('uroce_control', control_sources, dependencies: [uroce, jansson])
uroce_control = declare_dependency(
    link_with: control_static,
    dependencies: [uroce_text, uroce],
)
public_headers += files('uroce_telemetry.h')
