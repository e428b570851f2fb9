includes += include_directories('.')
sources += files('fate.c', 'hold.c', 'impair.c', 'queue.c')
public_headers += files('uroce_impair.h')
