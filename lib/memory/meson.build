includes += include_directories('.')
sources += files(
    'guard.c',
    'guard_system.c',
    'keys.c',
    'memory.c',
    'paging/advice.c',
    'paging/fault_queue.c',
    'paging/page_map.c',
    'paging/pager.c',
    'paging/paging.c',
    'paging/range_set.c',
    'paging/vma.c',
    'paging/watcher.c',
    'region.c',
    'region_record.c',
    'window.c',
)
public_headers += files('uroce_memory.h')
