# SPDX-License-Identifier: BSD-3-Clause
"""Faults, each on a monitored host of its own, and what the dashboard and the alerts must show."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from harness import LocalDevice, Namespace, Uroce

from .monitors import exporting, free_address
from .rundir import new_rundir
from .support import FAR, LONG_ACK_TIMEOUT, NEAR, frozen, on_veth, start_load, wait_for_messages

OPTIONS = ["--optional-counters", "latency_*,msg_size_*"]
# An lcore polls for a while after each message, and twenty hosts share the CPUs.
RATE, SIZE = 20, 8192


class Host:
    """An exporter, and the directories in which it looks for instances."""

    def __init__(self, stack: ExitStack, namespace: Namespace) -> None:
        self.namespace = namespace
        self.rundir = stack.enter_context(new_rundir())
        self.local = stack.enter_context(LocalDevice(namespace.enter))
        self.address = free_address()
        self.exporter = stack.enter_context(ExitStack())
        self.start_exporter()

    def start_exporter(self) -> None:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("UROCE_RUNTIME_DIR", str(self.local.directory))
            self.exporter.enter_context(exporting(self.rundir.directory, self.address))

    def loaded_pair(self, timeout: int = LONG_ACK_TIMEOUT, **keys: object) -> Uroce:
        """The instance `a`, whose uroce0 writes to its uroce1."""
        uroce = self.rundir.start("a", *OPTIONS)
        wait_for_messages(uroce, uroce.start_flow(FAR, "write", "uroce0", rate=RATE, size=SIZE,
                                                  timeout=timeout, **keys))
        return uroce


# A script runs in three parts: it starts healthy traffic, causes its fault, and mends that.
Script = Iterator[None]


def healthy(host: Host) -> Script:
    uroce = host.rundir.start("a", *OPTIONS, lcores=2)
    start_load(uroce, rate=RATE, size=SIZE, lcore=1, peer_lcore=1)
    yield
    yield


def impair(**keys: object) -> Callable[[Host], Script]:
    def script(host: Host) -> Script:
        uroce = host.loaded_pair()
        yield
        uroce.ask("/rdma/impair", "uroce0", seed=1, **keys)
        yield
        uroce.ask("/rdma/impair", "uroce0", "off")

    return script


def further_flow(op: str, **keys: object) -> Callable[[Host], Script]:
    def script(host: Host) -> Script:
        uroce = host.loaded_pair()
        yield
        flow = uroce.start_flow(FAR, op, "uroce0", depth=1, timeout=LONG_ACK_TIMEOUT, **keys)
        yield
        uroce.ask("/rdma/flow/del", flow)

    return script


def bottleneck(dcqcn: int, **keys: object) -> Callable[[Host], Script]:
    """The port is slower than the flow."""
    def script(host: Host) -> Script:
        uroce = host.loaded_pair(mtu=1024)
        uroce.ask("/rdma/cc", "uroce0", enable=dcqcn)
        yield
        uroce.ask("/rdma/bottleneck", "uroce1", rate=1, ecn_min="2K", ecn_max="8K", **keys)
        yield
        uroce.ask("/rdma/bottleneck", "uroce1", "off")
        # DCQCN's period follows the bottleneck's rate, so this QP would be paced for minutes more.
        uroce.ask("/rdma/flow/del", "all")

    return script


def paging(host: Host) -> Script:
    """Each message lands on pages that have never been touched, for 20 minutes."""
    uroce = host.loaded_pair()
    yield
    if uroce.ask("/rdma/info", "uroce0")["odp"]:
        uroce.start_flow(FAR, "write", rate=5, size=4096, buffer="24M", odp=1,
                         timeout=LONG_ACK_TIMEOUT)
    yield


def lossy_datagrams(host: Host) -> Script:
    uroce = host.rundir.start("a", *OPTIONS)
    wait_for_messages(uroce, uroce.start_flow(FAR, "send", type="ud", rate=RATE))
    yield
    uroce.ask("/rdma/impair", "uroce0", loss=50, seed=1)
    yield
    uroce.ask("/rdma/impair", "uroce0", "off")


def link_down(host: Host) -> Script:
    uroce = host.loaded_pair(timeout=0)  # dead_peer has the timeouts
    yield
    uroce.ask("/rdma/link", "uroce1", state="down")
    yield
    uroce.ask("/rdma/link", "uroce1", state="up")
    uroce.ask("/rdma/flow/del", "all")


def dead_peer(host: Host) -> Script:
    def start(prefix: str, address: str, interface: str) -> Uroce:
        return host.rundir.adopt(prefix, Uroce("--addr", f"{address}/24", "--listen", *OPTIONS,
                                               **on_veth(host.namespace, interface)))

    host.namespace.veth("near", "far")
    near, far = start("a", NEAR, "near"), start("b", FAR, "far")
    flow = near.start_flow(FAR, "write", rate=RATE, timeout=17, retry=2)
    wait_for_messages(near, flow)
    yield
    far.kill()
    yield
    near.ask("/rdma/flow/del", flow)


def killed(host: Host) -> Script:
    uroce = host.loaded_pair()
    yield
    uroce.kill()
    yield
    host.loaded_pair()


def stopped(host: Host) -> Script:
    uroce = host.loaded_pair()
    yield
    with frozen(uroce):
        yield


def dead_exporter(host: Host) -> Script:
    host.loaded_pair()
    yield
    host.exporter.close()
    yield
    host.start_exporter()


def no_process(host: Host) -> Script:
    server = host.local.serve("rping", "-s")
    yield
    server.close()
    yield
    host.local.serve("rping", "-s")


@dataclass
class Fault:
    """`shows` has a word of a legend, or "", for each panel that is empty while all is well."""

    script: Callable[[Host], Script]
    fires: set[str] = field(default_factory=set)
    shows: dict[str, str] = field(default_factory=dict)
    # What depends on timing.
    may_fire: set[str] = field(default_factory=set)
    may_show: set[str] = field(default_factory=set)
    # The exporters, instances and links that are down. The rest are up.
    down: set[str] = field(default_factory=set)


IMPAIRED, WAITING, ORDER = "Impaired on purpose", "QPs waiting, on average", "Requests out of order"
RESENDS = {"Recovery": "uroce0 packets sent again", "QPs that retransmit most": "uroce0 QP"}
PACED = {"QPs paced, on average": "uroce0", "QPs that are paced most": "uroce0 QP"}
FLOW_ERRORS = "Flow losses and errors"
ENDED = {f"{what} of flows that have ended": "flow" for what in ("Throughput", "p99 latency")}
MARKS = {"ECN marks": "uroce1 set by the bottleneck"}
MARK_ALERTS = {"UroceCongested", "UroceReceivingCnps"}
PAIR = {"a", "a uroce0", "a uroce1"}

STAGED = {
    "healthy": Fault(healthy),
    "short_flow": Fault(further_flow("write", size=SIZE, count=10), shows=ENDED),
    "loss": Fault(impair(loss=10), {"UroceLeftImpaired", "UroceRetransmitting"},
                  {IMPAIRED: "uroce0 lost", ORDER: "uroce1 early", **RESENDS},
                  may_show={WAITING}),
    "dup": Fault(impair(dup=10), {"UroceLeftImpaired"},
                 {IMPAIRED: "uroce0 duplicated", ORDER: "uroce1 duplicate"}),
    # Two uroce ends retransmit only at first. Then the responder keeps what comes early.
    "reorder": Fault(impair(reorder=20), {"UroceLeftImpaired"},
                     {IMPAIRED: "uroce0 reordered", ORDER: "uroce1 early", **RESENDS},
                     may_fire={"UroceRetransmitting"}),
    "corrupt": Fault(impair(corrupt=10),
                     {"UroceLeftImpaired", "UroceCorruptPackets", "UroceRetransmitting"},
                     {IMPAIRED: "uroce0 corrupted", "Drops": "uroce1 bad_icrc",
                      ORDER: "uroce1 early", **RESENDS}, may_show={WAITING}),
    "ecn": Fault(impair(ecn=20), {"UroceLeftImpaired", *MARK_ALERTS},
                 {IMPAIRED: "uroce0 marked", "ECN marks": "uroce1 received",
                  "CNPs": "uroce0 obeyed"}, may_fire={"UrocePaced"}, may_show=set(PACED)),
    "delay": Fault(impair(delay_us=50_000), {"UroceLeftImpaired", "UroceSlowRequests"},
                   {IMPAIRED: "uroce0 delayed", "Requests slower than 16 ms": "uroce0"}),
    # DCQCN slows the flow after a few marks, so only the pacing lasts.
    "bottleneck": Fault(bottleneck(dcqcn=1), {"UrocePaced", "UroceSlowRequests"},
                        {**MARKS, "CNPs": "uroce0 obeyed", **PACED},
                        may_fire=MARK_ALERTS, may_show={"Bottleneck queue"}),
    "overflow": Fault(bottleneck(dcqcn=0, queue="12K"),
                      {*MARK_ALERTS, "UroceBottleneckDropping", "UroceRetransmitting"},
                      {**MARKS, "CNPs": "uroce0 ignored", "Bottleneck queue": "uroce1",
                       "Drops": "uroce1 bottleneck", ORDER: "uroce1 early", **RESENDS},
                      may_show={WAITING}),
    "pacing": Fault(further_flow("write", size=SIZE, pace=1), {"UrocePaced"}, PACED),
    "rnr": Fault(further_flow("send", fault="no_receive"), {"UroceReceiverNotReady"},
                 {"Recovery": "uroce0 RNR NAKs", WAITING: "uroce0 for a receiver",
                  "QPs that wait most for a receiver": "uroce0 QP",
                  "QPs that retransmit most": "uroce0 QP"}),
    "bad_key": Fault(further_flow("write", fault="bad_key"), {"UroceQpsFailing", "UroceFlowFailed"},
                     {"Failures": "uroce0 failed QPs", FLOW_ERRORS: "flow 2 errors"}),
    "lossy_datagrams": Fault(lossy_datagrams, {"UroceLeftImpaired"},
                             {IMPAIRED: "uroce0 lost", FLOW_ERRORS: "flow 1 lost"}),
    "paging": Fault(paging, set(), {
        "Paging: pages mapped and invalidated": "uroce1 remote",
        "Paging: regions that fault most": "uroce1 region",
        "Paging: QPs that wait most for pages": "uroce0 QP", WAITING: "uroce0 for pages"},
        may_fire={"UroceReceiverNotReady"},
        may_show={*RESENDS, ORDER, "QPs that wait most for a receiver"}),
    "link_down": Fault(link_down, {"UroceLinkDown"}, {"Drops": "uroce1 link_down"},
                       down={"a uroce1"}),
    "dead_peer": Fault(dead_peer, {"UroceInstanceGone", "UroceQpsFailing", "UroceFlowFailed"},
                       {**RESENDS, WAITING: "uroce0 for a timeout",
                        "Failures": "uroce0 failed QPs", FLOW_ERRORS: "flow 1 errors", **ENDED},
                       may_fire={"UroceRetransmitting"}, down={"b", "b uroce0"}),
    "killed": Fault(killed, {"UroceInstanceGone"}, down=PAIR),
    "stopped": Fault(stopped, {"UroceInstanceGone"}, down=PAIR),
    "dead_exporter": Fault(dead_exporter, {"UroceExporterDown"}, down={"", *PAIR}),
    "no_process": Fault(no_process, {"UroceNoProcess"}, down={"local", "local uroce0"}),
}
