# SPDX-License-Identifier: BSD-3-Clause
"""uroce: a flow between the two devices of --pair."""

import time
from pathlib import Path

from harness import PROGRAM, Uroce

from .cases import Case
from .cpu import process_seconds
from .trial import CPUS, Trial

PEER = "192.0.2.2"
FLOW_SECONDS = 1
IDLE_SECONDS = 2


def start_pair(program: Path = PROGRAM) -> Uroce:
    return Uroce("--pair", lcores=len(CPUS), pinned=True, program=program)


def measure_flow(op: str, size: int) -> float:
    with start_pair() as uroce:
        flow = uroce.start_flow(PEER, op, size=size, seconds=FLOW_SECONDS)
        time.sleep(FLOW_SECONDS)  # asking meanwhile would take CPU time from the flow
        report = uroce.wait_flow(flow)
    if report["state"] != "done":
        raise RuntimeError(f"the {op} flow failed: {report['reason']}")
    return float(report["elapsed_ns"] / report["messages"] / 1e9)


def measure_idle() -> float:
    with start_pair() as uroce:
        uroce.wait_flow(uroce.start_flow(PEER, "write", count=1000))
        time.sleep(0.5)
        used, began = process_seconds(uroce.process.pid), time.monotonic()
        time.sleep(IDLE_SECONDS)
        return (process_seconds(uroce.process.pid) - used) / (time.monotonic() - began)


def trials(case: Case) -> list[Trial]:
    if case.op == "idle":
        return [Trial("--pair", measure_idle, ())]
    return [Trial("--pair", measure_flow, (case.op, case.size))]
