# SPDX-License-Identifier: BSD-3-Clause
"""Resets the signal dispositions that the tests' processes would inherit."""

import signal

# Python ignores these signals by itself, and subprocess restores their defaults.
RESTORED_BY_SUBPROCESS = {signal.SIGPIPE, signal.SIGXFSZ}


def reset_for_children() -> None:
    """Gives child processes the default action for every signal. Call before any thread starts.

    nohup, or a shell that starts a job in the background, leaves signals ignored, and exec keeps
    them so. But exec resets a handler. With an empty handler, pytest still outlives a hang-up.
    """
    for number in signal.valid_signals() - RESTORED_BY_SUBPROCESS:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda number, frame: None)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
