cmocka = dependency('cmocka')
test_runner = declare_dependency(
    sources: files('random.c', 'runner.c'),
    include_directories: '.',
    dependencies: cmocka,
)
test_support = declare_dependency(
    sources: files('capture.c', 'heap.c'),
    compile_args: '-DCAPTURES="@0@"'.format(meson.current_source_dir() / 'captures'),
    dependencies: [test_runner, dependency('libpcap')],
)

counter_page = meson.project_source_root() / 'doc/counters.md'
counter_reference = executable('counter_reference', '../devtools/counter_reference.c',
    dependencies: uroce,
)
run_target('counter-reference', command: [counter_reference, 'renew', counter_page])
test('counter_reference', counter_reference, args: ['check', counter_page], suite: 'doc')
test('reason_words', find_program('unit/reason_words.py'), suite: 'doc')

# Further suites of some tests. ThreadSanitizer runs `threads`. It hangs in page_errors, and can't
# follow page_invalidation into a fork.
more_suites = {'coverage': 'review'}
# qemu-user has no ptrace and no packet rings, and makes up /proc/self/stat.
foreach name : ['drivers_contract', 'drivers_local', 'stats_migration']
    more_suites += {name: 'real_kernel'}
endforeach
foreach name : [
    'control_telemetry', 'drivers_capture', 'drivers_impair', 'link_state', 'memory_regions',
    'page_advice', 'page_churn', 'page_faults', 'page_waits', 'counter_sets', 'stats_cache',
    'stats_records', 'stats_sets', 'stats_slabs', 'flush',
]
    more_suites += {name: 'threads'}
endforeach

subdir('unit')
subdir('sim')
subdir('system')
subdir('interop')
subdir('verbs/cm')
subdir('verbs/describe')
subdir('verbs/shim')
subdir('bench')
subdir('verbs/api')
subdir('verbs/guest')
subdir('verbs/run')
subdir('verbs/strict')
subdir('fuzz')
subdir('order')

alias_target('threaded-programs',
    unit, control_tests, driver_tests, ethdev_tests, sim, verbs_api, uroce_app, uroce_run,
    uroce_stat,
)
# For test/arm64.
alias_target('product-and-unit-tests',
    uroce_shared, uroce_verbs, uroce_port, uroce_app, uroce_run, uroce_stat,
    unit, control_tests, driver_tests, contract_tests, ethdev_tests,
)
