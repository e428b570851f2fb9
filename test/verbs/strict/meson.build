# Without optimisation, a program calls the verbs through its one copy of each inline function.
foreach level : ['0', '2']
    executable('mistakes-O' + level,
        'caps.c', 'mistakes.c', 'timing.c',
        '../api/children.c', '../api/endpoints.c', '../api/requests.c',
        c_args: '-g',
        include_directories: '../api',
        override_options: ['optimization=' + level, 'b_lto=false'],
        dependencies: [ibverbs, rdmacm, test_runner, threads],
    )
endforeach
