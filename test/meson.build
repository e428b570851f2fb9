cmocka = dependency('cmocka')
test_runner = declare_dependency(
    sources: files('runner.c'),
    include_directories: '.',
    dependencies: cmocka,
)
test_support = declare_dependency(
    sources: files('capture.c', 'heap.c'),
    compile_args: '-DCAPTURES="@0@"'.format(meson.current_source_dir() / 'captures'),
    dependencies: [test_runner, dependency('libpcap')],
)

subdir('unit')
subdir('sim')
subdir('system')
subdir('interop')
