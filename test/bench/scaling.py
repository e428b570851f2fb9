# SPDX-License-Identifier: BSD-3-Clause
"""More QPs and more lcores, and the cycles that a packet takes."""

import functools
import time
from collections.abc import Iterator
from contextlib import contextmanager

from . import own_verbs, perftest
from .cases import LARGE, SMALL
from .flows import PEER, RUN_SECONDS, finish, joined, start_pair
from .paired import Comparison, Side, flow_side
from .traffic import Traffic
from .trial import CPUS, KIB, MILLIONS_A_SECOND, Case, Fixtures, Metric, Trial

MANY = 10_000
SAMPLED_SECONDS = 0.1


@contextmanager
def busy_qps() -> Iterator[tuple[Side, Side]]:
    with flow_side(start_pair(), qps=MANY) as many, flow_side(start_pair()) as one:
        yield many, one


@contextmanager
def idle_qps() -> Iterator[tuple[Side, Side]]:
    uroce = start_pair()
    with flow_side(uroce) as crowded, flow_side(start_pair()) as alone:
        finish(uroce, uroce.add_flow(PEER, "write", qps=MANY), "ready")
        yield crowded, alone


@contextmanager
def idle_verbs_qps() -> Iterator[tuple[Side, Side]]:
    with own_verbs.writer(SMALL, MANY) as crowded, own_verbs.writer(SMALL) as alone:
        yield crowded, alone


@contextmanager
def flow_on_each(lcores: int, size: int) -> Iterator[Side]:
    """One flow on each lcore, with both of the flow's ends on that lcore."""
    with start_pair(lcores=lcores) as uroce:
        flows = [uroce.add_flow(PEER, "write", size=size, seconds=RUN_SECONDS, lcore=n,
                                peer_lcore=n) for n in range(lcores)]

        def run() -> float:
            uroce.ask("/rdma/flow/start", "all")
            time.sleep(RUN_SECONDS + 0.002)
            seconds, messages = zip(*(finish(uroce, flow) for flow in flows))
            return float(max(seconds) / sum(messages))

        yield run


@contextmanager
def two_lcores(size: int) -> Iterator[tuple[Side, Side]]:
    with flow_on_each(2, size) as two, flow_on_each(1, size) as one:
        yield two, one


def measure_work(fixtures: Fixtures, traffic: Traffic, end: int, in_cores: bool) -> float:
    """One end's busy cycles for each data packet, or its busy cores for 100 Gb/s of payload."""
    ends = fixtures.shared(joined, "ring")
    uroce, device = ends.near, f"uroce{end}"

    def sample() -> list[float]:
        poll = uroce.telemetry.stats(device, group="poll", lcore=end % len(CPUS))
        return [poll["busy_cycles"], poll["idle_cycles"], time.perf_counter(),
                uroce.telemetry.stats("uroce1")["rcvd_pkts"]]

    with ends.warm_flow(traffic, 1.5 * SAMPLED_SECONDS, lcore=0, peer_lcore=len(CPUS) - 1) as flow:
        uroce.ask("/rdma/flow/start", flow)
        time.sleep(SAMPLED_SECONDS / 5)
        before = sample()
        time.sleep(SAMPLED_SECONDS)
        busy, idle, seconds, packets = (new - old for new, old in zip(sample(), before))
    if not in_cores:
        return busy / packets
    return busy / (busy + idle) * seconds / (packets * min(traffic.size, traffic.mtu) * 8 / 100e9)


def work(label: str, traffic: Traffic, in_cores: bool = False) -> Case:
    subjects = {name: [Trial(measure_work, (traffic, end, in_cores))]
                for end, name in enumerate(["requester", "responder"])}
    return Case("cycles", label, Metric("cores" if in_cores else "cycles", float), subjects,
                is_short=True)


CASES = [
    work("a packet of 64 B", SMALL),
    work("a packet of 1 KiB", Traffic("write", 64 * KIB, mtu=1024)),
    work("a packet of 4 KiB", LARGE),
    work("100 Gb/s at MTU 4096", LARGE, in_cores=True),
    Case("scaling", "10,000 busy QPs, perftest", MILLIONS_A_SECOND,
         {"perftest": perftest.trials(Traffic(qps=MANY))}, {"one QP": perftest.trials(SMALL)},
         is_short=True),
]
COMPARISONS = [
    Comparison("scaling: 10,000 busy QPs, ring", "one QP", busy_qps, is_short=True),
    Comparison("scaling: 10,000 idle QPs, ring", "none", idle_qps, is_short=True),
    Comparison("scaling: 10,000 idle QPs, verbs", "none", idle_verbs_qps, is_short=True),
    *(Comparison(f"scaling: two lcores, {traffic.label}", "one lcore",
                 functools.partial(two_lcores, traffic.size), is_short=True)
      for traffic in (SMALL, LARGE)),
]
