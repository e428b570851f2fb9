subdir('flow')

console_sources = files(
    'console/completion.c',
    'console/console.c',
    'console/editor.c',
    'console/flow_view.c',
    'console/help.c',
    'console/stats_view.c',
    'console/testpmd.c',
    'console/view.c',
    'console/wait.c',
    'flow_commands.c',
    'input.c',
)
app_sources = console_sources + files(
    'command_line.c',
    'config_file.c',
    'dpdk_quirks.c',
    'eal.c',
    'lcores.c',
    'main.c',
    'options.c',
    'ports.c',
    'rates.c',
    'share.c',
    'stop.c',
    'supervisor.c',
)

uroce_app = executable('uroce', app_sources, flow_sources,
    include_directories: include_directories('.'),
    dependencies: [uroce, uroce_control, numa, inih],
    # DPDK binds to the symbols of dpdk_quirks.c.
    export_dynamic: true,
    install: true,
)
