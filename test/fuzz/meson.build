# test/fuzz/run builds these, with clang and its sanitizers. Other builds only list them, for the linter.
fuzz_includes = include_directories('.', '..', '../sim/harness', '../../app/uroce', '../../drivers')
fuzz_deps = [uroce_control, cmocka, numa, pcap]

# The harness is not instrumented: its coverage would only slow the fuzzers down and mislead them.
fuzz_harness = static_library('fuzz_harness',
    'fuzz.c',
    'world.c',
    '../capture.c',
    '../heap.c',
    '../random.c',
    '../sim/harness/disk.c',
    '../sim/harness/endpoints.c',
    '../sim/harness/expect.c',
    '../sim/harness/frame.c',
    '../sim/harness/counter_coverage.c',
    '../sim/harness/link.c',
    '../sim/harness/packet.c',
    '../sim/harness/pagers.c',
    '../sim/harness/script.c',
    '../sim/harness/sim.c',
    '../sim/harness/sim_cm.c',
    '../sim/harness/xrc.c',
    include_directories: fuzz_includes,
    c_args: ['-fno-sanitize=all', '-O2'],
    dependencies: [fuzz_deps, test_support.partial_dependency(compile_args: true)],
    build_by_default: false,
)
fuzz_application = static_library('fuzz_application',
    'cm/users.c',
    'surroundings.c',
    flow_sources,
    console_sources,
    include_directories: fuzz_includes,
    dependencies: fuzz_deps,
    build_by_default: false,
)

# The functions for which surroundings.c has a __wrap_ version.
surroundings = [
    'get_phys_pages',
    'host_monotonic_ns',
    'uroce_engine_call',
    'uroce_monotonic_clock',
    'usleep',
]
fuzzers = {
    'frames': [files('frames/frames.c', 'frames/program.c', 'frames/regions.c'), []],
    'cm': [files('cm/cm.c'), surroundings],
    'commands': [
        files('commands/commands.c', 'commands/requests.c', 'commands/terminal.c'),
        surroundings + ['control_say', 'uroce_capture_start'],
    ],
    'udp': [files('udp/udp.c'), []],
    'local': [files('local/local.c', 'local/scribbles.c'), surroundings],
}
foreach name, fuzzer : fuzzers
    # world.c has the __wrap_ version of this function.
    link_args = ['-fsanitize=fuzzer', '-Wl,--wrap=gsi_count_lost']
    foreach symbol : fuzzer[1]
        link_args += '-Wl,--wrap=' + symbol
    endforeach
    executable('fuzz-' + name, fuzzer[0],
        include_directories: fuzz_includes,
        link_with: [fuzz_application, fuzz_harness],
        link_args: link_args,
        dependencies: fuzz_deps,
        build_by_default: false,
    )
endforeach
