# SPDX-License-Identifier: BSD-3-Clause
"""What loss costs, and how the other transports and IPv6 compare with RC over IPv4."""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from harness import Uroce

from .flows import PEER, RUN_SECONDS, Ends, start_pair
from .paired import Comparison, Side, flow_side
from .trial import KIB

DEVICES = ["uroce0", "uroce1"]


@contextmanager
def lossy(percent: float) -> Iterator[tuple[Side, Side]]:
    """Both directions lose `percent`. Each side has its own process, as a QP remembers loss."""
    uroce = start_pair()
    with flow_side(uroce, size=64 * KIB) as impaired, \
            flow_side(start_pair(), size=64 * KIB) as clean:
        for device in DEVICES:
            uroce.ask("/rdma/impair", device, loss=percent)
        yield impaired, clean


def delivery(uroce: Uroce, to: str, op: str, **keys: object) -> Side:
    flow = uroce.add_flow(to, op, "uroce0", seconds=RUN_SECONDS, **keys)
    return lambda: Ends(uroce, uroce, "uroce1").cost_of_arrivals(flow, op)


@contextmanager
def variant(make: Callable[[Uroce], Side], op: str, size: int) -> Iterator[tuple[Side, Side]]:
    with start_pair() as uroce:
        yield make(uroce), delivery(uroce, PEER, op, size=size)


def transport(name: str, op: str, size: int, label: str) -> Comparison:
    def make(uroce: Uroce) -> Side:
        return delivery(uroce, PEER, op, size=size, type=name.lower())

    return Comparison(f"network: {name} {label} {op}", "RC", lambda: variant(make, op, size))


def ipv6(size: int, label: str) -> Comparison:
    def make(uroce: Uroce) -> Side:
        return delivery(uroce, uroce.ask("/rdma/info", "uroce1")["link_local"], "write", size=size)

    return Comparison(f"network: IPv6 {label} write", "IPv4", lambda: variant(make, "write", size))


COMPARISONS = [
    *(Comparison(f"network: 64 KiB write, {percent}% loss", "no loss",
                 functools.partial(lossy, percent)) for percent in (0.1, 1)),
    transport("UC", "write", 64, "64 B"),
    transport("UC", "write", 64 * KIB, "64 KiB"),
    transport("UD", "send", 64, "64 B"),
    transport("UD", "send", 4 * KIB, "4 KiB"),
    ipv6(64, "64 B"),
    ipv6(64 * KIB, "64 KiB"),
]
