includes += include_directories('.')
impair_sources = files('fate.c', 'hold.c', 'impair.c', 'queue.c')
sources += impair_sources
public_headers += files('uroce_impair.h')
