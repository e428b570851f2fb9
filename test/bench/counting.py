# SPDX-License-Identifier: BSD-3-Clause
"""What counting costs: the counters themselves, the optional ones, and being scraped."""

import functools
import http.client
import subprocess
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import BUILD, PROGRAM, SOURCE, eventually

from .cpu import other_threads_seconds, process_seconds
from .pair import PEER, start_pair
from .paired import Comparison, Side, flow_side, rerun
from .ucx import free_port, is_listening

SCRAPE_PERIOD = 0.01
SCRAPED_SECONDS = 0.1


@functools.cache
def program(counters: str) -> Path:
    """uroce as built with that value of the option `counters`."""
    if counters == "lcore":
        return PROGRAM
    build = BUILD / f"counters-{counters}"
    if not (build / "build.ninja").exists():
        subprocess.check_output(["meson", "setup", build, SOURCE, f"-Dcounters={counters}"])
    subprocess.check_output(["ninja", "-C", build, "app/uroce/uroce"])
    return build / "app" / "uroce" / "uroce"


@contextmanager
def builds(counters: str, lcores: int) -> Iterator[tuple[Side, Side]]:
    """Each QP of a flow goes on the next lcore."""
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


def scrape(client: http.client.HTTPConnection, stop: threading.Event) -> None:
    due = time.monotonic()
    while not stop.wait(due - time.monotonic()):
        client.request("GET", "/metrics")
        client.getresponse().read()
        due += SCRAPE_PERIOD


@contextmanager
def scrapes() -> Iterator[tuple[Side, Side]]:
    """There is no spare core, so the CPU time of all but the lcores is taken off each run."""
    port = free_port()
    command = [str(BUILD / "app/uroce-stat/uroce-stat"), "export", "--listen", f"127.0.0.1:{port}"]
    with start_pair() as uroce, \
            subprocess.Popen(command, env=uroce.environment, stderr=subprocess.DEVNULL) as exporter:
        flow = uroce.add_flow(PEER, "write", seconds=SCRAPED_SECONDS)
        client = http.client.HTTPConnection("127.0.0.1", port)

        def spent() -> float:
            return time.process_time() + process_seconds(exporter.pid) + \
                other_threads_seconds(uroce.process.pid)

        def run(scraped: bool) -> float:
            stop = threading.Event()
            scraper = threading.Timer(SCRAPE_PERIOD / 2, scrape, (client, stop))
            ender = threading.Timer(SCRAPED_SECONDS - SCRAPE_PERIOD / 2, stop.set)
            if not scraped:
                stop.set()
            before = spent()
            scraper.start()
            ender.start()
            seconds, messages = rerun(uroce, flow, SCRAPED_SECONDS)
            scraper.join()
            return (seconds - (spent() - before)) / messages

        try:
            eventually(lambda: is_listening(port), "the exporter to listen")
            yield lambda: run(True), lambda: run(False)
        finally:
            exporter.terminate()


COMPARISONS = [
    *(Comparison(f"counters={counters}, {lcores} lcore{'s' * (lcores > 1)}", "counters=none",
                 functools.partial(builds, counters, lcores))
      for counters in ("lcore", "atomic") for lcores in (1, 2)),
    Comparison("all optional counters on", "off", optional_counters),
    Comparison("a scrape every 10 ms", "no scrape", scrapes),
]
