includes += include_directories('.')
sources += files(
    'blocker.c',
    'stats.c',
    'check.c',
    'peer_exit.c',
    'device.c',
    'engine.c',
    'groups/groups.c',
    'groups/hw_counters.c',
    'groups/iw_stats.c',
    'groups/poll.c',
    'groups/port_counters.c',
    'inbox.c',
    'input.c',
    'link_state.c',
    'loop.c',
    'missed.c',
    'qp_list.c',
    'sets.c',
    'shortage.c',
    'work.c',
)
public_headers += files('uroce.h')
