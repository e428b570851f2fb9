# SPDX-License-Identifier: BSD-3-Clause
"""perftest through two `uroce --share`, beside a flow on the same kind of port.

Each host has one CPU. A flow has it to itself; perftest shares it with the application's lcore.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from harness import eventually
from harness.sharing import SharedHost

from . import flows, perftest
from .traffic import Traffic, count_for
from .trial import CPUS, KIB, MIB, TIMEOUT, Case, Fixtures, Trial

SECTION = "shared port"
RUN_SECONDS = 0.3
# Roughly, to choose a count.
MESSAGE_NS = {"memif": 500, "af_packet": 5000}
PINGPONG_NS = 30_000
GIGABYTES_A_SECOND = {"memif": 4, "af_packet": 0.7}


@contextmanager
def hosts(kind: str) -> Iterator[tuple[SharedHost, SharedHost]]:
    with flows.link(kind) as (near_port, far_port), ExitStack() as stack:
        def start(port: flows.Port, address: str) -> SharedHost:
            host = stack.enter_context(SharedHost(port.enter, address))
            uroce = host.share("--addr", f"{address}/24", "--mtu", flows.LINK_MTU,
                               vdevs=[port.vdev], cpus=[port.cpu])
            stack.callback(uroce.kill)  # an orderly close of memif can crash the other end
            return host

        far = start(far_port, flows.PEER)
        near = start(near_port, "192.0.2.1")
        for host in near, far:
            eventually(lambda: "up" in host.uroce.ask("/rdma/link", "uroce0").values(), "the link")
        yield near, far


def measure(fixtures: Fixtures, kind: str, traffic: Traffic) -> float:
    near, far = fixtures.shared(hosts, kind)
    message_ns = PINGPONG_NS if traffic.is_pingpong else MESSAGE_NS[kind]
    words = perftest.command(
        traffic, count_for(RUN_SECONDS, traffic.size, message_ns, GIGABYTES_A_SECOND[kind]))

    def run() -> str:
        server = far.serve("taskset", "-c", CPUS[-1], *words, port=perftest.PORT)
        client = near.start("taskset", "-c", CPUS[0], *words, "127.0.0.1")
        figure = client.wait(timeout=TIMEOUT)
        server.wait()
        return figure

    return perftest.cost_from(traffic, run)


def case(kind: str, traffic: Traffic) -> Case:
    return Case(SECTION, f"{kind}, {traffic.label}", traffic.metric,
                {"perftest": [Trial(measure, (kind, traffic))]},
                {"flow": flows.trials(kind, traffic)},
                is_short=traffic.size == 64 * KIB)


CASES = [case(kind, Traffic(op, size)) for kind in ("memif", "af_packet")
         for op, size in [("write", 64 * KIB), ("send", 64 * KIB), ("read", 64 * KIB),
                          ("write", MIB), ("write", 3000), ("write", 64), ("pingpong", 64)]]
