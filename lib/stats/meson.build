includes += include_directories('.')
sources += files(
    'arena.c',
    'bank.c',
    'event_log.c',
    'group.c',
    'migrate.c',
    'names.c',
    'records.c',
    'set.c',
    'setting.c',
    'stats_store.c',
)
public_headers += files('uroce_stats.h')
