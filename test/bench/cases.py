# SPDX-License-Identifier: BSD-3-Clause
"""What is measured, and in which unit."""

from collections.abc import Callable
from dataclasses import dataclass

KIB = 1 << 10
MIB = 1 << 20


@dataclass(frozen=True)
class Metric:
    """A way to show a cost. Contenders all report one: seconds for each message, as a mean."""

    unit: str
    from_cost: Callable[[float, int], float]  # (cost, message size)


HALF_ROUND_TRIP = Metric("us", lambda cost, size: cost / 2 * 1e6)
MESSAGE_RATE = Metric("M/s", lambda cost, size: 1 / cost / 1e6)
BANDWIDTH = Metric("Gb/s", lambda cost, size: size * 8 / cost / 1e9)
# With no messages, the cost is CPU seconds for each second.
CPU_USE = Metric("% core", lambda cost, size: cost * 100)


@dataclass(frozen=True)
class Case:
    name: str
    op: str  # a flow's, or "idle"
    size: int
    metric: Metric


CASES = [
    Case("64 B half round trip", "pingpong", 64, HALF_ROUND_TRIP),
    Case("64 B write", "write", 64, MESSAGE_RATE),
    Case("64 KiB write", "write", 64 * KIB, BANDWIDTH),
    Case("64 KiB send", "send", 64 * KIB, BANDWIDTH),
    Case("64 KiB read", "read", 64 * KIB, BANDWIDTH),
    Case("1 MiB write", "write", MIB, BANDWIDTH),
    Case("idle", "idle", 0, CPU_USE),
]
