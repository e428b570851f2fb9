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

subdir('unit')
subdir('sim')
subdir('system')
subdir('interop')
subdir('verbs/cm')
subdir('verbs/shim')
subdir('bench')
subdir('verbs/api')
subdir('verbs/run')
subdir('fuzz')
