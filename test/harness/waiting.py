# SPDX-License-Identifier: BSD-3-Clause
"""Waits for a condition in another process."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# In seconds. Only a failing test waits this long, so the timeout can be generous.
TIMEOUT = 30.0


def eventually(probe: Callable[[], T | None], what: str, timeout: float = TIMEOUT) -> T:
    """Returns the first true value of probe(), or raises TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return value
