includes += include_directories('.')
sources += files(
    'addr.c', 'directory.c', 'host.c', 'mapping.c', 'message.c', 'thread.c', 'timer.c',
)
freestanding_sources += files('interval_tree.c')
public_headers += files('uroce_base.h')
