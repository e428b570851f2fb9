includes += include_directories('.')
sources += files('group.c', 'event_log.c', 'stats_store.c', 'records.c', 'set.c', 'slab.c', 'store.c')
public_headers += files('uroce_stats.h')
