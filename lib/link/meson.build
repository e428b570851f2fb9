includes += include_directories('.')
public_headers += files('uroce_link.h')
