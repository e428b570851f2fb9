includes += include_directories('.')
public_headers += files('uroce_link.h')
sources += files('wrapper.c')
