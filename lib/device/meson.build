includes += include_directories('.')
sources += files(
    'device.c',
    'engine.c',
    'hw_counters.c',
    'input.c',
    'loop.c',
    'qp_list.c',
    'work.c',
)
public_headers += files('uroce.h')
