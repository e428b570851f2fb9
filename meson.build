project('uroce', 'c',
    version: '0.1.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 1.0.0',
    default_options: [
        'c_std=gnu11',
        'buildtype=release',
        'debug=true',
        'warning_level=2',
        'werror=true',
        'b_lto=true',
    ],
)

# Files for one processor have this in their names.
cpu = host_machine.cpu_family()
if cpu not in ['x86_64', 'aarch64'] or host_machine.endian() != 'little'
    error('uroce needs an x86-64 or a little-endian arm64 processor, and this is ' + cpu)
endif

cc = meson.get_compiler('c')
add_project_arguments(
    '-D_GNU_SOURCE',
    '-DALLOW_EXPERIMENTAL_API',
    '-DCOUNTERS_' + get_option('counters').to_upper(),
    '-DUROCE_VERSION="@0@"'.format(meson.project_version()),
    # Packets are read in place, through several types.
    '-fno-strict-aliasing',
    # A vector load of fields that were just stored one by one stalls the data path.
    '-fno-tree-slp-vectorize',
    # As on x86-64, so that both processors compute the same.
    cpu == 'aarch64' ? '-fsigned-char' : [],
    '-Wshadow',
    '-Wmissing-prototypes',
    '-Wno-unused-parameter',
    # Messages are cut to a stated length on purpose.
    cc.get_supported_arguments('-Wno-format-truncation', '-Wno-tsan'),
    language: 'c',
)

dpdk = dependency('libdpdk', include_type: 'system')
crc = [dependency('libisal'), dependency('zlib')]
pcap = dependency('libpcap')
numa = dependency('numa')
jansson = dependency('jansson')
inih = dependency('inih')
microhttpd = dependency('libmicrohttpd')
ncurses = dependency('ncurses')
netlink = dependency('libnl-route-3.0', include_type: 'system')
threads = dependency('threads')
# Only its headers are used.
dependency('valgrind')

# Each directory adds to these.
includes = [include_directories('config', 'lib')]
sources = []
freestanding_sources = []
public_headers = []

subdir('lib')
subdir('drivers')

library_deps = [dpdk, crc, pcap, threads, cc.find_library('rte_net_ring')]

# What runs in place of a system call, inside free() or a sanitizer: it may call no other library,
# and must leave the vector registers alone.
freestanding_static = static_library('uroce_freestanding', freestanding_sources,
    include_directories: includes,
    c_args: [
        '-ffreestanding', '-mgeneral-regs-only', '-fno-sanitize=all', '-fexceptions',
        cpu == 'aarch64' ? ['-mno-outline-atomics', '-includebase/freestanding.h'] : [],
    ],
    override_options: ['optimization=2', 'b_lto=false'],
)
freestanding_objects = freestanding_static.extract_all_objects(recursive: false)

# The programs and tests link the objects in, so that the data path inlines across them.
uroce_static = static_library('uroce_objects', sources,
    objects: freestanding_objects,
    c_pch: 'config/pch/vector.h',
    include_directories: includes,
    dependencies: library_deps,
)
uroce = declare_dependency(
    link_with: uroce_static,
    include_directories: includes,
    dependencies: library_deps,
)

subdir('lib/control')

uroce_shared = shared_library('uroce',
    link_whole: [uroce_static, control_static, text_static],
    dependencies: [library_deps, jansson],
    link_args: [
        '-Wl,--version-script=' + meson.project_source_root() / 'lib/uroce.map',
        # The C library jumps into it once a region has been registered.
        '-Wl,-z,nodelete',
    ],
    link_depends: 'lib/uroce.map',
    version: meson.project_version(),
    install: true,
)
install_headers(public_headers, subdir: 'uroce')
# The loader searches the system's prefix by itself.
run_path = get_option('prefix') == '/usr' ? [] : ['-Wl,-rpath,${libdir}']
import('pkgconfig').generate(
    name: 'uroce',
    description: 'A RoCEv2 device in user space, on DPDK',
    libraries: ['-L${libdir}', run_path, '-luroce'],
    requires: 'libdpdk',
    subdirs: 'uroce',
)

subdir('lib/verbs')
subdir('app')
subdir('config')
subdir('doc')
if get_option('tests')
    subdir('examples')
    subdir('test')
endif
