includes += include_directories('.')
sources += files(
    'active.c',
    'close.c',
    'cm.c',
    'disconnect.c',
    'id.c',
    'listen.c',
    'listener_wait.c',
    'passive.c',
    'reject.c',
    'send.c',
    'sidr.c',
    'timewait.c',
)
public_headers += files('uroce_cm.h')
