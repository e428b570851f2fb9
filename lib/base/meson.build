includes += include_directories('.')
sources += files('addr.c', 'directory.c', 'host.c', 'mapping.c', 'thread.c', 'timer.c')
public_headers += files('uroce_base.h')
