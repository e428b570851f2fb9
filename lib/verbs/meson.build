verbs_includes = [includes, include_directories('../control', '../../drivers/local')]
verbs_directory = get_option('libdir') / 'uroce'

# uroce-run checks its options with the library's own code.
config_sources = files('device/caps.c', 'device/config.c', 'dpdk/plugin_load.c', 'strict/options.c')
# uroce-stat writes its copy of sysfs from the same description.
description_sources = files('device/description.c')

verbs_sources = config_sources + description_sources + files(
    'addr/gid_table.c',
    'addr/hop_limit.c',
    'addr/host_addrs.c',
    'addr/selection.c',
    'device/inspect.c',
    'device/lifecycle.c',
    'device/link.c',
    'device/list.c',
    'device/startup.c',
    'dpdk/port.c',
    'dpdk/port_owner.c',
    'engine/batching.c',
    'engine/clock.c',
    'engine/exchange.c',
    'engine/executors.c',
    'engine/lock.c',
    'engine/polling.c',
    'engine/posting.c',
    'engine/progress.c',
    'engine/progress_thread.c',
    'engine/yielding.c',
    'event/queue.c',
    'monitor/capture_file.c',
    'monitor/client.c',
    'monitor/resource_snapshot.c',
    'monitor/resources.c',
    'monitor/socket_link.c',
    'monitor/source.c',
    'monitor/telemetry.c',
    'monitor/traffic_flag.c',
    'process/handlers.c',
    'process/jansson_stdin.c',
    'process/last_thread.c',
    'process/ptracer.c',
    'process/sentinels.c',
    'strict/call_site.c',
    'strict/call_site_text.c',
    'strict/checks.c',
    'strict/findings.c',
    'strict/sends.c',
)
subdir('ibv')

# Our objects without their ties to the shared DPDK, so that a program may have one of its own.
uroce_archive = static_library('uroce_archive',
    objects: [
        freestanding_objects,
        uroce_static.extract_all_objects(recursive: false),
        control_static.extract_all_objects(recursive: false),
        text_static.extract_all_objects(recursive: false),
    ],
    pic: true,
)
dpdk_headers = dpdk.partial_dependency(compile_args: true, includes: true)
# Hidden copies of these can't clash with a program's own, and the archive need not bundle them.
hidden_libraries = []
foreach name : ['jansson', 'zlib', 'libbsd']
    hidden_libraries += dependency(name, static: get_option('static_libraries'))
endforeach
uroce_hidden = declare_dependency(
    include_directories: verbs_includes,
    sources: files('dpdk/without_eal.c', 'monitor/log_levels.c'),
    link_with: uroce_archive,
    link_args: ['-lm', '-Wl,--exclude-libs,ALL'],
    dependencies: [dpdk_headers, hidden_libraries, crc, threads],
)

subdir('dpdk/plugin')
uroce_port = shared_module('uroce-port', port_sources,
    include_directories: verbs_includes,
    link_with: uroce_archive,
    dependencies: [dpdk_headers, crc, pcap],
    link_args: port_link_args,
    link_depends: 'dpdk/plugin/plugin.map',
    # Optimising at link time would drop the functions that only --wrap leads to.
    override_options: 'b_lto=false',
    install: true,
    install_dir: verbs_directory,
)

subdir('cm')
subdir('shim')
# A sanitizer can check only what comes from its own malloc.
allocation_objects = []
allocation_link_args = []
if get_option('b_sanitize') == 'none'
    # Optimising at link time would drop the functions that only --wrap leads to.
    allocation_objects = static_library('allocation', 'process/allocation.c',
        include_directories: includes,
        override_options: 'b_lto=false',
    ).extract_all_objects(recursive: false)
    foreach name : ['malloc', 'calloc', 'realloc', 'free', 'mmap64', 'munmap', 'madvise']
        allocation_link_args += '-Wl,--wrap=' + name
    endforeach
endif

# It comes with gcc, in whose own directory clang-tidy would not look.
backtrace = declare_dependency(
    compile_args: '-DBACKTRACE_HEADER="@0@"'.format(run_command(
        cc.cmd_array(), '-print-file-name=include/backtrace.h', check: true).stdout().strip()),
    dependencies: cc.find_library('backtrace', static: true),
)
uroce_verbs = shared_library('uroce-verbs', verbs_sources,
    objects: [allocation_objects, shim_objects],
    c_pch: '../../config/pch/vector.h',
    # Otherwise this folder's device/ would hide lib/device.
    implicit_include_directories: false,
    dependencies: [uroce_hidden, backtrace],
    link_args: allocation_link_args + [
        # So that the unwinder for --strict costs other programs no further library.
        '-static-libgcc',
        # Binding a symbol at its first call takes kilobytes of stack.
        '-Wl,-z,now',
        '-Wl,--wrap=stdin',
        '-Wl,-Bsymbolic-functions',
        '-Wl,--wrap=socket',
        '-Wl,--version-script=' + meson.current_source_dir() / 'exports.map',
    ],
    link_depends: 'exports.map',
    install: true,
    install_dir: verbs_directory,
)
