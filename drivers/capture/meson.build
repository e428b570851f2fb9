includes += include_directories('.')
capture_sources = files('capture.c', 'tap.c', 'writer.c')
sources += capture_sources
public_headers += files('uroce_capture.h')
