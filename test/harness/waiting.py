# SPDX-License-Identifier: BSD-3-Clause
"""Waiting for another process."""

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")

# Only a failure waits this long, so it can be generous to a loaded machine.
PATIENCE = 30.0


def eventually(probe: Callable[[], T | None], what: str, timeout: float = PATIENCE) -> T:
    """Returns the first true value of probe(), or raises TimeoutError."""
    deadline = time.monotonic() + timeout
    pause = 0.002
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(pause)
        pause = min(2 * pause, 0.05)
    return value
