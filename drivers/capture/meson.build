includes += include_directories('.')
sources += files('capture.c', 'queue.c', 'writer.c')
public_headers += files('uroce_capture.h')
