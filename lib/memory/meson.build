includes += include_directories('.')
sources += files(
    'copy.c',
    'direct/remote.c',
    'guard.c',
    'guard_system.c',
    'keys.c',
    'memory.c',
    'paging/advice.c',
    'paging/fault_queue.c',
    'paging/page_map.c',
    'paging/pager.c',
    'paging/paging.c',
    'paging/populate.c',
    'paging/range_set.c',
    'paging/uffd_monitor.c',
    'probe.c',
    'region.c',
    'region_record.c',
    'unmap/patch.c',
    'window.c',
)
freestanding_sources += files(
    'direct/grant.c',
    'unmap/file_hooks.c',
    'unmap/hook_entry.c',
    'unmap/hooks.c',
    'unmap/lost_pages.c',
    'unmap/tracker.c',
    'unmap/tracker_lock.c',
    'unmap/vma.c',
)
public_headers += files('uroce_memory.h')
