includes += include_directories('.')
stats_sources = files('group.c', 'journal.c', 'ledger.c', 'records.c', 'set.c', 'slab.c', 'store.c')
sources += stats_sources
public_headers += files('uroce_stats.h')
