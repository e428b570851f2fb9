includes += include_directories('.')
public_headers += files('uroce_ethdev.h')
