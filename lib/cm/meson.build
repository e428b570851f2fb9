includes += include_directories('.')
sources += files(
    'active.c',
    'cm.c',
    'close.c',
    'send.c',
    'passive.c',
    'listener_wait.c',
    'reject.c',
    'sidr.c',
    'timewait.c',
)
public_headers += files('uroce_cm.h')
