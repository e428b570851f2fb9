# SPDX-License-Identifier: BSD-3-Clause
"""A pattern of messages, which each contender runs if it can."""

from dataclasses import dataclass

from .trial import GIB, KIB, MIB, MICROSECONDS, MILLIONS_A_SECOND, Metric, gigabits


def size_label(size: int) -> str:
    for unit, name in (GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


@dataclass(frozen=True)
class Traffic:
    op: str = "write"  # as in a flow
    size: int = 64
    type: str = "rc"
    mtu: int = 4096
    qps: int = 1
    depth: int = 128
    lcores: int = 2  # for both ends together
    regions: int = 1
    sges: int = 1
    offset: int = 0  # of the buffers, from the start of a page

    @property
    def is_pingpong(self) -> bool:
        """A pingpong's cost is half a round trip."""
        return self.op.endswith("pingpong")

    @property
    def label(self) -> str:
        transport = "" if self.type == "rc" else f"{self.type.upper()} "
        return f"{transport}{size_label(self.size)} {self.op}"

    @property
    def metric(self) -> Metric:
        if self.is_pingpong:
            return MICROSECONDS
        return MILLIONS_A_SECOND if self.size < KIB else gigabits(self.size)


def count_for(seconds: float, size: int, message_ns: float, gigabytes_a_second: float) -> int:
    """About how many messages fit `seconds`, for programs that take a count and not a time."""
    return max(16, int(seconds * 1e9 / (message_ns + size / gigabytes_a_second)))
