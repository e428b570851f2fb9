# SPDX-License-Identifier: BSD-3-Clause
"""What on-demand paging costs: when warm, when cold, and to a QP that does not page."""

import functools
import mmap
import time
from collections.abc import Iterator
from contextlib import contextmanager

from .cpu import other_threads_seconds
from .flows import PEER, RUN_SECONDS, rerun, start_pair
from .paired import Comparison, Side, flow_side
from .trial import KIB, MIB

COLD_BYTES = 128 * MIB
MADV_POPULATE_WRITE = 23


@contextmanager
def warm(size: int) -> Iterator[tuple[Side, Side]]:
    with flow_side(start_pair(), size=size, odp=1) as on_demand, \
            flow_side(start_pair(), size=size) as ordinary:
        yield on_demand, ordinary


@contextmanager
def cold(op: str, size: int) -> Iterator[tuple[Side, Side]]:
    """Both of the flow's buffers are cold, and the baseline populates only one."""
    with start_pair() as uroce, mmap.mmap(-1, COLD_BYTES, flags=mmap.MAP_PRIVATE) as memory:
        flow = uroce.add_flow(PEER, op, size=size, count=COLD_BYTES // size, buffer=COLD_BYTES,
                              odp=1)
        memory.madvise(mmap.MADV_NOHUGEPAGE)

        # Each side frees its pages just before its run, so that both get equally fresh memory.
        def traffic() -> float:
            uroce.ask("/rdma/flow/evict", flow)
            return rerun(uroce, flow, 2 * RUN_SECONDS)[0]

        def populate() -> float:
            memory.madvise(mmap.MADV_DONTNEED)
            began = time.perf_counter()
            memory.madvise(MADV_POPULATE_WRITE)
            return time.perf_counter() - began

        yield traffic, populate


@contextmanager
def neighbour() -> Iterator[tuple[Side, Side]]:
    """Each message of the other flow faults at both ends. The pagers' CPU time is taken off."""
    with start_pair() as uroce:
        flow = uroce.add_flow(PEER, "write", seconds=RUN_SECONDS)
        faulting = uroce.add_flow(PEER, "write", size=4 * KIB, depth=1, buffer=COLD_BYTES, odp=1)

        def run(beside: bool) -> float:
            uroce.ask("/rdma/flow/evict", faulting)
            if beside:
                uroce.ask("/rdma/flow/start", faulting)
            before = other_threads_seconds(uroce.process.pid)
            seconds, messages = rerun(uroce, flow)
            spent = other_threads_seconds(uroce.process.pid) - before
            uroce.ask("/rdma/flow/stop", faulting)
            return (seconds - spent) / messages

        yield lambda: run(True), lambda: run(False)


COMPARISONS = [
    Comparison("paging: warm 64 B", "an ordinary region", functools.partial(warm, 64)),
    Comparison("paging: warm 64 KiB", "an ordinary region", functools.partial(warm, 64 * KIB)),
    *(Comparison(f"paging: cold {name} {op}", "MADV_POPULATE_WRITE",
                 functools.partial(cold, op, size))
      for op, name, size in [("write", "64 KiB", 64 * KIB), ("read", "64 KiB", 64 * KIB),
                             ("write", "1 MiB", MIB)]),
    Comparison("paging: beside a QP that faults", "alone", neighbour),
]
