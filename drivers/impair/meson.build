includes += include_directories('.')
sources += files('delay_queue.c', 'fate.c', 'filter.c', 'impair.c', 'queue.c')
public_headers += files('uroce_impair.h')
