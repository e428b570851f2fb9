# In any build, dlopen must end in a tail call, and these must run before a sanitizer has started.
shim_objects = static_library('shim',
    'counters.c',
    'detour.c',
    'layout.c',
    'loading.c',
    'paths.c',
    'relay.c',
    'signals.c',
    'tree.c',
    include_directories: verbs_includes,
    dependencies: dpdk_headers,
    override_options: ['optimization=2', 'b_lto=false', 'b_sanitize=none'],
).extract_all_objects(recursive: false)
