includes += include_directories('.')
public_headers += files('uroce_link.h', 'uroce_sharing.h')
sources += files('wrapper.c')
