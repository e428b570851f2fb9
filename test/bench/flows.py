# SPDX-License-Identifier: BSD-3-Clause
"""Measures uroce's flows, on the ring ports of --pair and between two processes."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import PROGRAM, Namespace, Uroce, af_packet, eventually, memif

from .traffic import Traffic
from .trial import CPUS, Fixtures, Trial

PEER = "192.0.2.2"
RUN_SECONDS = 0.04
LINK_MTU = 4200
ARRIVALS = {"send": "rdma_recvs", "write": "rx_write_requests"}


def start_pair(program: Path = PROGRAM, lcores: int = len(CPUS)) -> Uroce:
    return Uroce("--pair", lcores=lcores, pinned=True, program=program)


def finish(uroce: Uroce, flow: int, state: str = "done") -> tuple[float, int]:
    """The seconds and the messages of a flow, once the flow is in `state`."""
    report = uroce.wait_flow(flow, state)
    if report["state"] != state:
        raise RuntimeError(f"a flow failed: {report['reason']}")
    return report["elapsed_ns"] / 1e9, report["messages"]


def rerun(uroce: Uroce, flow: int, seconds: float = RUN_SECONDS) -> tuple[float, int]:
    """The seconds and the messages of one more run of a flow."""
    uroce.ask("/rdma/flow/start", flow)
    time.sleep(seconds + 0.002)  # asking meanwhile would take CPU time from the flow
    return finish(uroce, flow)


@dataclass(frozen=True)
class Ends:
    near: Uroce
    far: Uroce
    far_device: str = "uroce0"

    @contextmanager
    def warm_flow(
        self, traffic: Traffic, seconds: float = RUN_SECONDS, **keys: object
    ) -> Iterator[int]:
        flow = self.near.add_flow(
            PEER, traffic.op, "uroce0", size=traffic.size, type=traffic.type, mtu=traffic.mtu,
            qps=traffic.qps, depth=1 if traffic.is_pingpong else traffic.depth, seconds=seconds,
            **keys)
        rerun(self.near, flow, seconds)
        yield flow
        self.near.ask("/rdma/flow/del", flow)
        eventually(lambda: not self.far.qps(self.far_device), "the flow's QPs to go")

    def cost_of_arrivals(self, flow: int, op: str) -> float:
        """The seconds for each message that arrived, which an unreliable sender does not know."""
        before = self.far.stats(self.far_device)[ARRIVALS[op]]
        seconds, _ = rerun(self.near, flow)
        return seconds / (self.far.stats(self.far_device)[ARRIVALS[op]] - before)


@dataclass(frozen=True)
class Port:
    enter: list[str]
    vdev: str
    cpu: int


@contextmanager
def link(kind: str) -> Iterator[tuple[Port, Port]]:
    """The near and the far port of a link. The far port's process must start first."""
    with Namespace() as namespace, tempfile.TemporaryDirectory(prefix="uroce-") as directory:
        if kind == "memif":
            near, far = (memif(Path(directory, "memif"), role) for role in ("client", "server"))
        else:
            namespace.veth("near", "far", LINK_MTU)
            near, far = af_packet("near"), af_packet("far")
        yield Port(namespace.enter, near, CPUS[0]), Port(namespace.enter, far, CPUS[-1])


@contextmanager
def joined(kind: str, lcores: int = 2) -> Iterator[Ends]:
    if kind == "ring":
        with start_pair(lcores=min(lcores, len(CPUS))) as pair:
            yield Ends(pair, pair, "uroce1")
        return
    with link(kind) as (near_port, far_port), ExitStack() as stack:
        def start(port: Port, address: str) -> Uroce:
            uroce = stack.enter_context(Uroce(
                "--addr", f"{address}/24", "--mtu", LINK_MTU, "--listen", vdevs=[port.vdev],
                enter=port.enter, cpus=[port.cpu]))
            stack.callback(uroce.kill)  # an orderly close of memif can crash the other end
            return uroce

        far = start(far_port, PEER)
        near = start(near_port, "192.0.2.1")
        eventually(lambda: "up" in near.ask("/rdma/link", "uroce0").values(), "the link")
        yield Ends(near, far)


def measure(fixtures: Fixtures, kind: str, traffic: Traffic) -> float:
    ends = fixtures.shared(joined, kind, traffic.lcores)
    with ends.warm_flow(traffic) as flow:
        if traffic.type != "rc" and not traffic.is_pingpong:
            return ends.cost_of_arrivals(flow, traffic.op)
        seconds, messages = rerun(ends.near, flow)
        return seconds / messages / (2 if traffic.is_pingpong else 1)


def trials(kind: str, traffic: Traffic) -> list[Trial]:
    return [Trial(measure, (kind, traffic))]
