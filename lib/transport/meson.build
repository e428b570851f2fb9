includes += include_directories('.')
sources += files(
    'completer.c',
    'cq.c',
    'datagram.c',
    'event_log.c',
    'page_wait.c',
    'post.c',
    'qp.c',
    'qp_error.c',
    'qp_modify.c',
    'qp_set.c',
    'reason.c',
    'reply.c',
    'requester.c',
    'responder.c',
    'retry.c',
    'route.c',
    'transport.c',
)
public_headers += files('uroce_transport.h')
