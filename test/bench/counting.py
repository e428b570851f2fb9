# SPDX-License-Identifier: BSD-3-Clause
"""What counting costs: the counters themselves, the optional ones, and being scraped."""

import functools
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, PROGRAM, SOURCE

from .control import exporter
from .cpu import other_threads_seconds, process_seconds
from .flows import PEER, rerun, start_pair
from .paired import Comparison, Side, flow_side

SCRAPE_PERIOD = 0.01
SCRAPED_SECONDS = 0.1


@functools.cache
def program(counters: str) -> Path:
    """Builds uroce with this value of the meson option `counters`, and returns its path."""
    if counters == "lcore":
        return PROGRAM
    build = BUILD / f"counters-{counters}"
    if not (build / "build.ninja").exists():
        subprocess.check_output(["meson", "setup", build, SOURCE, f"-Dcounters={counters}"])
    subprocess.check_output(["ninja", "-C", build, "app/uroce/uroce"])
    return build / "app" / "uroce" / "uroce"


@contextmanager
def builds(counters: str, lcores: int) -> Iterator[tuple[Side, Side]]:
    """The build with `counters` beside one that does not count, with one QP on each lcore."""
    with flow_side(start_pair(program=program(counters)), qps=lcores) as counting, \
            flow_side(start_pair(program=program("none")), qps=lcores) as not_counting:
        yield counting, not_counting


@contextmanager
def optional_counters() -> Iterator[tuple[Side, Side]]:
    uroce = start_pair()
    with flow_side(uroce) as side:
        def run(command: str) -> float:
            for device in "uroce0", "uroce1":
                uroce.ask(command, device, "all")
            return side()

        yield lambda: run("/rdma/stats/enable"), lambda: run("/rdma/stats/disable")


def repeat(scrape: Callable[[], object], stop: threading.Event) -> None:
    due = time.monotonic()
    while not stop.wait(due - time.monotonic()):
        scrape()
        due += SCRAPE_PERIOD


@contextmanager
def scrapes() -> Iterator[tuple[Side, Side]]:
    """A flow with and without scrapes.

    There is no spare core, so the CPU time of every thread but the lcores is taken off each run.
    """
    with start_pair() as uroce, exporter(uroce) as (pid, scrape):
        flow = uroce.add_flow(PEER, "write", seconds=SCRAPED_SECONDS)

        def spent() -> float:
            return time.process_time() + process_seconds(pid) + \
                other_threads_seconds(uroce.process.pid)

        def run(scraped: bool) -> float:
            stop = threading.Event()
            scraper = threading.Timer(SCRAPE_PERIOD / 2, repeat, (scrape, stop))
            ender = threading.Timer(SCRAPED_SECONDS - SCRAPE_PERIOD / 2, stop.set)
            if not scraped:
                stop.set()
            before = spent()
            scraper.start()
            ender.start()
            seconds, messages = rerun(uroce, flow, SCRAPED_SECONDS)
            scraper.join()
            return (seconds - (spent() - before)) / messages

        yield lambda: run(True), lambda: run(False)


COMPARISONS = [
    *(Comparison(f"counting: counters={counters}, {lcores} lcore{'s' * (lcores > 1)}",
                 "counters=none", functools.partial(builds, counters, lcores))
      for counters in ("lcore", "atomic") for lcores in (1, 2)),
    Comparison("counting: all optional counters on", "off", optional_counters),
    Comparison("counting: a scrape every 10 ms", "no scrape", scrapes),
]
