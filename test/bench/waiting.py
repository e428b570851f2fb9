# SPDX-License-Identifier: BSD-3-Clause
"""Programs that sleep, poll memory or lack a CPU, beside TCP on loopback; and programs' threads."""

import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from harness import BUILD, LocalDevice, Namespace

from . import perftest, ucx
from .traffic import Traffic, size_label
from .trial import (CPUS, KIB, MICROSECONDS, MILLIONS_A_SECOND, THOUSANDS_A_SECOND, TIMEOUT, Case,
                    Fixtures, Metric, Trial, gigabits)

RUN_MS = 250
# Long enough for each thread to get many time slices.
FAIRNESS_MS = 1000
# As in verbs/round_trips.c.
WAYS = {"CQ": 0, "events": 1, "memory": 2, "reads": 3}
TCP = 4
IDLE, FIVE_PAIRS, BUSY, ONE_CPU = "idle", "five pairs", "busy", "one CPU"


@contextmanager
def busy_loops(cpus: list[int]) -> Iterator[None]:
    with ExitStack() as loops:
        for cpu in cpus:
            loop = loops.enter_context(
                subprocess.Popen(["taskset", "-c", str(cpu), "sh", "-c", "while :; do :; done"]))
            loops.callback(loop.kill)
        yield


def measure(fixtures: Fixtures, machine: str, options: tuple[str, ...], *words: str) -> float:
    cpus = CPUS[:1] if machine == ONE_CPU else CPUS
    with LocalDevice(fixtures.shared(Namespace).enter) as device, \
            busy_loops(cpus if machine == BUSY else []):
        program = device.start(*options, "taskset", "-c", ",".join(map(str, cpus)),
                               BUILD / "test/bench/verbs-bench", *words)
        # Workers may complain of each other's end, after the figure.
        return float(program.wait(timeout=TIMEOUT).split()[0])


def job(name: str, machine: str = IDLE, options: tuple[str, ...] = (),
        **parameters: int) -> list[Trial]:
    words = (f"{key}={value}" for key, value in {"ms": RUN_MS, **parameters}.items())
    return [Trial(measure, (machine, options, name, *words))]


def round_trips(machine: str, size: int) -> Case:
    def way(number: int, *options: str) -> list[Trial]:
        return job("round-trip", machine, options, way=number, size=size,
                   pairs=5 if machine == FIVE_PAIRS else 1)

    subjects = {name: way(number) for name, number in WAYS.items()}
    subjects["memory, frames"] = way(WAYS["memory"], "--frames-only")
    return Case("waiting", f"{size_label(size)}, {machine}", THOUSANDS_A_SECOND, subjects,
                {"TCP": way(TCP)}, is_short=size == 8)


def all_to_all(processes: int, size: int) -> Case:
    def over(tcp: bool) -> list[Trial]:
        return job("all-to-all", processes=processes, size=size, tcp=int(tcp))

    return Case("crowds", f"{processes} processes, all to all, {size_label(size)}", gigabits(size),
                {"verbs": over(False)}, {"TCP": over(True)}, is_short=size == 64 * KIB)


def two_threads(size: int) -> Case:
    def writers(count: int) -> list[Trial]:
        return job("threads", threads=count, size=size, share=0)

    return Case("crowds", f"two threads, {size_label(size)}",
                MILLIONS_A_SECOND if size < KIB else gigabits(size), {"verbs": writers(2)},
                {"one thread": writers(1)}, is_short=True)


CASES = [
    *(round_trips(machine, size) for size in (8, 1000, 64 * KIB)
      for machine in (IDLE, FIVE_PAIRS, BUSY, ONE_CPU)),
    Case("waiting", "ib_write_lat", MICROSECONDS,
         {"perftest": perftest.trials(Traffic("write_pingpong"))},
         {"UCX/TCP": ucx.trials("tcp", Traffic("pingpong"))}, is_short=True),
    *(all_to_all(32, size) for size in (4 * KIB, 64 * KIB)),
    *(two_threads(size) for size in (64, 64 * KIB)),
    Case("crowds", "eight threads on one CQ, slowest over fastest",
         Metric("%", lambda cost: 100 / cost),
         {"verbs": job("threads", threads=8, size=64, share=1, ms=FAIRNESS_MS)},
         is_short=True),
]
