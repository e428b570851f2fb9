steps_ibverbs = dependency('libibverbs')

executable('steps', 'steps.c', dependencies: steps_ibverbs)
executable('steps-dpdk', 'steps.c', c_args: '-DOWN_DPDK', dependencies: [steps_ibverbs, dpdk])
executable('steps-asan', 'steps.c',
    c_args: '-fsanitize=address',
    link_args: '-fsanitize=address',
    dependencies: steps_ibverbs,
    override_options: ['b_sanitize=none', 'b_lto=false'],
)
