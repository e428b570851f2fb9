executable('faults', 'faults.c', dependencies: ibverbs)
executable('faults-asan', 'faults.c',
    dependencies: ibverbs,
    c_args: '-fsanitize=address',
    link_args: '-fsanitize=address',
    override_options: ['b_sanitize=none', 'b_lto=false'],
)
executable('bystander', 'bystander.c', build_rpath: '$ORIGIN', override_options: 'b_sanitize=none')
shared_module('shim-plugin', 'plugin.c', override_options: 'b_sanitize=none')
