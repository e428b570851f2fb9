includes += include_directories('.')
sources += files('pair.c', 'queue.c')
public_headers += files('uroce_pair.h')
