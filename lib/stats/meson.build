includes += include_directories('.')
stats_sources = files('group.c', 'set.c', 'slab.c')
sources += stats_sources
public_headers += files('uroce_stats.h')
