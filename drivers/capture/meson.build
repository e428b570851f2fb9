includes += include_directories('.')
sources += files('capture.c', 'tap.c', 'writer.c')
public_headers += files('uroce_capture.h')
