includes += include_directories('.')
sources += files(
    'active.c',
    'cm.c',
    'ending.c',
    'exchange.c',
    'passive.c',
    'patience.c',
    'reject.c',
    'sidr.c',
    'stale.c',
)
public_headers += files('uroce_cm.h')
