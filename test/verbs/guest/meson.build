guest_fixture = declare_dependency(
    sources: files('../api/children.c', '../api/endpoints.c', '../api/requests.c', 'session.c'),
    include_directories: ['../api', '../../../lib'],
    dependencies: [ibverbs, dependency('librdmacm'), test_runner, threads],
    # So that a call's first use takes no more stack than the others.
    link_args: '-Wl,-z,now',
)
buffer_plugin = shared_module('buffer-plugin', 'buffer_plugin.c')
guest_sources = files('checked.c', 'hosts.c', 'memory_calls.c', 'ordering.c', 'unmapping.c')
guest_args = ['-DBUFFER_PLUGIN="@0@"'.format(buffer_plugin.full_path())]

executable('verbs-guest', guest_sources, c_args: guest_args, dependencies: guest_fixture)
early_library = shared_library('early', 'early_library.c', dependencies: guest_fixture)
executable('early', 'early_main.c', link_with: early_library)
lookup_library = shared_library('lookup', 'lookup_library.c', dependencies: [ibverbs, threads])
executable('lookup', 'early_main.c', link_with: lookup_library)

# These bring an allocator or a sanitizer of their own.
if get_option('b_sanitize') == 'none'
    foreach sanitizer : ['address', 'thread']
        executable('verbs-guest-' + sanitizer, guest_sources,
            c_args: guest_args + ['-fsanitize=' + sanitizer],
            link_args: '-fsanitize=' + sanitizer,
            dependencies: guest_fixture,
            override_options: ['b_lto=false', 'optimization=1'],
        )
    endforeach
    executable('locking-hooks', 'locking_hooks.c',
        dependencies: guest_fixture,
        override_options: 'b_lto=false',
    )
    shared_module('ucx-hooks', 'ucx_hooks.c', dependencies: ibverbs)
endif
