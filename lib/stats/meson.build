includes += include_directories('.')
sources += files('group.c', 'journal.c', 'ledger.c', 'records.c', 'set.c', 'slab.c', 'store.c')
public_headers += files('uroce_stats.h')
