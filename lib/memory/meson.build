includes += include_directories('.')
sources += files('memory.c', 'region.c')
public_headers += files('uroce_memory.h')
