includes += include_directories('.')
sources += files(
    'active.c',
    'cm.c',
    'ending.c',
    'exchange.c',
    'passive.c',
    'listener_wait.c',
    'reject.c',
    'sidr.c',
    'stale.c',
)
public_headers += files('uroce_cm.h')
