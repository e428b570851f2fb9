# SPDX-License-Identifier: BSD-3-Clause
"""The control path: regions, QPs and connections, each telemetry command, and a scrape."""

import functools
import http.client
import socket
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from harness import BUILD, UROCE_STAT, LocalDevice, Uroce, eventually
from harness.process import SNAPSHOT_LIFESPAN
from harness.verbs import listens_on_tcp

from .flows import PEER, finish, start_pair
from .own_verbs import job, measure_job, repeated
from .paired import Comparison, Side
from .traffic import size_label
from .trial import (GIB, KIB, MIB, MICROSECONDS, THOUSANDS_A_SECOND, TIMEOUT, Case, Fixtures,
                    Metric, Trial)

QPS = 100
IDLE_QPS = 10_000
REPEATS = 5
REGIONS = 10_000
# Each request leaves the state that the next needs. Braces stand for fields of earlier replies.
REQUESTS = """
    list  info,uroce0  link,uroce0  impair,uroce0  capture,uroce0  events,uroce0
    stats,uroce0  stats/desc,uroce0  stats/lifespan,uroce0
    stats/enable,uroce0,all  stats/disable,uroce0,all
    qp/list,uroce0  qp/info,uroce0,qpn={qpn}  mr/list,uroce0
    set/mode,uroce0  set/bind,uroce0,qpn={qpn}  set/list,uroce0  set/stats,uroce0,set={set}
    set/unbind,uroce0,qpn={qpn}
    flow/add,uroce0,to={peer},op=write,count=1,odp=1  flow/list  flow/start,{id}  flow/stop,{id}
    flow/evict,{id}  flow/del,{id}
""".split()


@contextmanager
def exporter(uroce: Uroce) -> Iterator[tuple[int, Callable[[], None]]]:
    """Runs the exporter. Yields its pid, and a function that scrapes it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(UROCE_STAT), "export", "--listen", f"127.0.0.1:{port}"]
    environment = {**uroce.environment, "UROCE_RUNTIME_DIR": str(uroce.directory)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process, \
            closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
        def scrape() -> None:
            client.request("GET", "/metrics")
            if b"rdma_sent_pkts_total" not in client.getresponse().read():
                raise RuntimeError("a scrape had no counters")

        try:
            eventually(lambda: listens_on_tcp(process.pid, port), "the exporter to listen")
            yield process.pid, scrape
        finally:
            process.terminate()


@contextmanager
def connected_pair() -> Iterator[Uroce]:
    with start_pair() as uroce:
        finish(uroce, uroce.start_flow(PEER, "write", qps=QPS, count=QPS))
        yield uroce


def command_of(request: str) -> str:
    return f"/rdma/{request.split(',')[0]}"


def time_requests(uroce: Uroce) -> dict[str, float]:
    """The seconds of each request, with no snapshot to answer from. A list gives one page."""
    known = {"peer": PEER, "qpn": min(uroce.qps())}
    seconds = {}
    time.sleep(SNAPSHOT_LIFESPAN)
    for request in REQUESTS:
        text = f"/rdma/{request.format(**known)}"
        began = time.perf_counter()
        reply = uroce.ask(text)
        seconds[command_of(request)] = time.perf_counter() - began
        known |= {key: reply[key] for key in ("set", "id") if key in reply}
        if request.startswith("flow/add"):
            finish(uroce, reply["id"], "ready")
    return seconds


@contextmanager
def timed_requests() -> Iterator[dict[str, list[float]]]:
    """For each command, the times that no run has used yet."""
    yield {command_of(request): [] for request in REQUESTS}


def measure_command(fixtures: Fixtures, command: str) -> float:
    unused = fixtures.shared(timed_requests)
    if not unused[command]:
        uroce = fixtures.shared(connected_pair)
        if untimed := {name for name in uroce.ask("/") if name.startswith("/rdma/")} - set(unused):
            raise RuntimeError(f"REQUESTS lacks {sorted(untimed)}")
        passes = [time_requests(uroce) for _ in range(REPEATS)]
        for name, times in unused.items():
            times.append(statistics.median(seconds[name] for seconds in passes))
    return unused[command].pop()


def measure_scrape(fixtures: Fixtures) -> float:
    _, scrape = fixtures.shared(exporter, fixtures.shared(connected_pair))
    scrape()
    time.sleep(SNAPSHOT_LIFESPAN)
    began = time.perf_counter()
    scrape()
    return time.perf_counter() - began


def weigh_through_api(fixtures: Fixtures, depth: int) -> float:
    command = [str(BUILD / "test/bench/weigh"), str(IDLE_QPS), str(depth)]
    with LocalDevice() as scratch:
        return float(subprocess.check_output(command, env=scratch.environment, timeout=TIMEOUT))


def weigh_through_verbs(fixtures: Fixtures, depth: int) -> float:
    return measure_job(fixtures, "weigh", (("count", IDLE_QPS), ("depth", depth)))


def weigh_beyond_queues(fixtures: Fixtures, weigh: Callable[[Fixtures, int], float]) -> float:
    """An idle QP's bytes without its queues, from depths 2 and 4. Odd depths would be rounded."""
    small, large = weigh(fixtures, 2), weigh(fixtures, 4)
    return small - (large - small)


@contextmanager
def allocating(size: int) -> Iterator[tuple[Side, Side]]:
    with repeated("malloc", size=size, regions=REGIONS) as hooked, \
            repeated("malloc", size=size, regions=0) as plain:
        yield hooked, plain


def of_verbs(label: str, metric: Metric, trials: list[Trial]) -> Case:
    return Case("control", label, metric, {"verbs": trials}, is_short=True)


def of_telemetry(label: str, through: str, trial: Trial) -> Case:
    return Case("telemetry", label, MICROSECONDS, {through: [trial]}, is_short=True)


CASES = [
    *(of_verbs(f"register {size_label(size)}", MICROSECONDS, job("register", size=size, count=n))
      for size, n in [(4 * KIB, 10_000), (MIB, 1000), (GIB, 1)]),
    of_verbs("create a QP", MICROSECONDS, job("create", count=1000)),
    of_verbs("connect a QP", MICROSECONDS, job("connect", count=1000)),
    Case("control", "an idle QP's memory", Metric("B", float), is_short=True, subjects={
        "C API": [Trial(weigh_beyond_queues, (weigh_through_api,))],
        "verbs": [Trial(weigh_beyond_queues, (weigh_through_verbs,))]}),
    of_verbs("rdma_cm connections, one at a time", THOUSANDS_A_SECOND, job("cm", window=1)),
    of_verbs("rdma_cm connections, 32 at a time", THOUSANDS_A_SECOND, job("cm", window=32)),
    *(of_telemetry(command, "socket", Trial(measure_command, (command,)))
      for command in map(command_of, REQUESTS)),
    of_telemetry("a scrape", "uroce-stat export", Trial(measure_scrape)),
]
COMPARISONS = [
    Comparison(f"control: malloc and free of {size_label(size)}, beside 10,000 regions",
               "no device", functools.partial(allocating, size), is_short=True)
    for size in (64, MIB)]
