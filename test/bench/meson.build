bench_programs = [
    # A baseline must not change with the build's options.
    executable('limit', 'limit.c',
        dependencies: isal,
        override_options: ['optimization=2', 'b_lto=false'],
    ),
]
alias_target('bench-programs', bench_programs, uroce_app, uroce_stat, uroce_run, uroce_verbs)
