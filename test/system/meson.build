# uroce's own objects, but its ports.c opens devices through rigged.c. The linker's --wrap would
# not reach a call that LTO has resolved.
rigged_sources = files('rigged.c')
rigged_objects = []
foreach source : app_sources + flow_sources
    if import('fs').name(source) == 'ports.c'
        rigged_sources += source
    else
        rigged_objects += uroce_app.extract_objects(source)
    endif
endforeach

executable('uroce-rigged', rigged_sources,
    objects: rigged_objects,
    c_args: '-Duroce_device_open=rigged_device_open',
    dependencies: [uroce, uroce_control, numa, inih],
    export_dynamic: true,
)

executable('api-program', 'api_program.c',
    include_directories: [includes, include_directories('../../lib/control')],
    link_with: uroce_shared,
    dependencies: dpdk,
)

executable('sandbox', 'sandbox.c')

shared_module('scarce-memory', 'scarce_memory.c',
    name_prefix: '',
    override_options: ['b_sanitize=none', 'b_lto=false', 'b_coverage=false'],
)
