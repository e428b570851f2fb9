# SPDX-License-Identifier: BSD-3-Clause
"""What the tests' processes inherit of signals."""

import signal

# Python ignores these by itself, and subprocess gives them their defaults back.
RESTORED_BY_SUBPROCESS = {signal.SIGPIPE, signal.SIGXFSZ}


def reset_for_children() -> None:
    """nohup, or a shell that starts a job in the background, leaves signals ignored, and exec keeps
    that. It resets a handler, though. So with an empty one this process still outlives a hang-up,
    and its children start with the default action. Call it before any thread is started."""
    for number in signal.valid_signals() - RESTORED_BY_SUBPROCESS:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
