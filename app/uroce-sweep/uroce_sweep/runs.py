# SPDX-License-Identifier: BSD-3-Clause
"""Runs the flows of one point of the sweep, and leaves each instance as it was found."""

import signal
import sys
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any

from . import Failure
from .hosts import Device, Hosts
from .options import Options
from .results import Point, Report, Run, Sample

POLL_SECONDS = 0.01
# Counters are served from a snapshot, which lives this long by default.
SNAPSHOT_SECONDS = 0.012
ENDING_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
COUNTERS = {"marks": "np_ecn_marked_roce_packets", "cnps": "rp_cnp_handled",
            "drops": "drop_bottleneck", "resent": "retransmitted_pkts"}


class Interrupted(Exception):
    """The argument is the signal's number."""


def defer_signals() -> None:
    """From now on only `pause` takes them, so no flow is added without our learning its id."""
    signal.pthread_sigmask(signal.SIG_BLOCK, taken_signals())


def taken_signals() -> set[signal.Signals]:
    """Under nohup, SIGHUP stays ignored."""
    return {number for number in ENDING_SIGNALS
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN}


def pause(seconds: float) -> None:
    received = signal.sigtimedwait(taken_signals(), max(seconds, 0))
    if received is not None:
        raise Interrupted(received.si_signo)


def undo(stack: ExitStack, what: str, ask: Callable[..., Any], *words: object) -> None:
    """Makes the request when the stack unwinds. A failure must not hide an earlier one."""
    def run() -> None:
        try:
            ask(*words)
        except Failure as failure:
            print(f"uroce-sweep: can't {what}: {failure}", file=sys.stderr)

    stack.callback(run)


def set_bottleneck(stack: ExitStack, device: Device, spec: str) -> None:
    before = device.ask("/rdma/bottleneck")
    settings = [f"{key}={value}" for key, value in before.items()
                if before["enabled"] and key != "enabled"]
    device.ask("/rdma/bottleneck", "off", spec)
    undo(stack, "restore the bottleneck", device.ask, "/rdma/bottleneck", "off", *settings)


def set_dcqcn(stack: ExitStack, device: Device, on: bool) -> None:
    before = device.ask("/rdma/cc")["enable"]
    device.ask("/rdma/cc", enable=int(on))
    undo(stack, "restore DCQCN", device.ask, "/rdma/cc", f"enable={before}")


@dataclass
class Flow:
    sender: Device
    id: int

    def report(self) -> Report:
        report: Report = self.sender.instance.ask("/rdma/flow/info", self.id)
        if report["state"] == "failed":
            raise Failure(f"the flow from {self.sender} failed: {report['reason']}")
        if "received" not in report:
            raise Failure(f"{self.sender.instance.name} is an older uroce than this program")
        return report


def add_flow(stack: ExitStack, hosts: Hosts, sender: Device, options: Options,
             point: Point) -> Flow:
    reply = sender.ask("/rdma/flow/add", *options.flow, to=hosts.address_for(sender),
                       op=options.op, size=point.size, qps=point.qps,
                       seconds=f"{options.seconds:f}", warmup=f"{options.warmup:f}")
    # Each deletion waits for messages in flight, so where we may, one takes all flows at once.
    undo(stack, f"delete flow {reply['id']}", sender.instance.ask, "/rdma/flow/del",
         "all" if hosts.are_ours else reply["id"])
    return Flow(sender, reply["id"])


def read_counters(devices: list[Device]) -> Counter[str]:
    """The sums of COUNTERS over the devices, and the bytes in their bottlenecks."""
    totals: Counter[str] = Counter()
    for device in devices:
        values = device.ask("/rdma/stats")
        while "next" in values:
            values.update(device.ask("/rdma/stats", f"from={values.pop('next')}"))
        totals.update({name: values.get(counter, 0) for name, counter in COUNTERS.items()})
        totals["queue_bytes"] += values.get("bottleneck_queue_bytes", 0)
    return totals


def watch(flows: list[Flow], hosts: Hosts, options: Options, run: Run) -> None:
    """Starts the flows, and samples them until they have ended."""
    receivers = [hosts.receiver] if hosts.receiver else []
    before = read_counters(hosts.devices())
    previous = Sample(0, [0] * len(flows), read_counters(receivers))
    for flow in flows:
        flow.sender.instance.ask("/rdma/flow/start", flow.id)
    due = time.monotonic() + options.interval
    while True:
        pause(min(due - time.monotonic(), options.seconds))
        run.reports = [flow.report() for flow in flows]
        if not any(report["active"] for report in run.reports):
            break
        sample = Sample(run.seconds(), [report["bytes"] for report in run.reports],
                        read_counters(receivers))
        if sample.seconds == 0:
            before, previous = read_counters(hosts.devices()), sample  # the flows warm up
        elif sample.seconds > previous.seconds and all(each["active"] for each in run.reports):
            run.intervals.append((previous, sample))
            previous = sample
        due = time.monotonic() + (options.interval if sample.seconds else POLL_SECONDS)
    pause(SNAPSHOT_SECONDS)
    run.counters = read_counters(hosts.devices()) - before


def run_point(hosts: Hosts, options: Options, point: Point) -> Run:
    run = Run(point)
    with ExitStack() as stack:
        if point.dcqcn is not None:
            for device in hosts.devices():
                set_dcqcn(stack, device, point.dcqcn)
        flows = [add_flow(stack, hosts, sender, options, point)
                 for sender in hosts.senders for _ in range(options.flows)]
        while any(flow.report()["state"] == "connecting" for flow in flows):
            pause(POLL_SECONDS)
        watch(flows, hosts, options, run)
    return run
