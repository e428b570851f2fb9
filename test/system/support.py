# SPDX-License-Identifier: BSD-3-Clause
"""Addresses, links and checks that several test files use."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from harness import PROGRAM, Namespace, Uroce, af_packet, eal_options, eventually, memif

# As with --pair, the near end has the first address and the far end the second.
NEAR = "192.0.2.1"
FAR = "192.0.2.2"
NOBODY = "192.0.2.9"
OPS = ["send", "write", "read", "fetch_add", "cmp_swap", "pingpong"]
ATOMICS = ["fetch_add", "cmp_swap"]
TRAFFIC = ["sent_pkts", "rcvd_pkts", "sent_bytes", "rcvd_bytes"]
NORMAL_START = re.compile(r"EAL: |TELEMETRY: |uroce: ready$|uroce: \w+: \S+ on net_\w+, MTU ")

Counters = dict[str, int]


def on_veth(namespace: Namespace, interface: str) -> dict[str, Any]:
    """The settings of a Uroce with its port on that interface."""
    return {"vdevs": [af_packet(interface)], "enter": namespace.enter}


def on_memif(socket: Path, role: str, bsize: int = 4352) -> dict[str, Any]:
    """The settings of a Uroce with a memif port. The server must start first."""
    return {"vdevs": [memif(socket, role, bsize)]}


def run_exactly(*command: object, stdin: str = "") -> subprocess.CompletedProcess[str]:
    """Runs a DPDK program to its end, with a runtime directory of its own."""
    with tempfile.TemporaryDirectory(prefix="uroce-") as directory:
        return subprocess.run(
            list(map(str, command)), input=stdin, capture_output=True, text=True, errors="replace",
            timeout=60, env={**os.environ, "RUNTIME_DIRECTORY": directory})


def run(
    *options: object, stdin: str = "", vdevs: Sequence[str] = ()
) -> subprocess.CompletedProcess[str]:
    """Runs uroce to its end, with these options after the usual ones of the EAL."""
    ports = (f"--vdev={vdev}" for vdev in vdevs)
    return run_exactly(PROGRAM, *eal_options("test"), *ports, "--", *options, stdin=stdin)


def replies(result: subprocess.CompletedProcess[str]) -> list[Any]:
    """What a run with --json printed."""
    return [json.loads(line) for line in result.stdout.splitlines()]


def complaints(result: subprocess.CompletedProcess[str]) -> list[str]:
    """The lines on stderr but for those of a normal start."""
    return [line for line in result.stderr.splitlines() if not NORMAL_START.match(line)]


def assert_refused(result: subprocess.CompletedProcess[str], *words: str) -> None:
    """It exited with a failure, and wrote one line that has all the words."""
    assert 0 < result.returncode < 128, result.stderr
    assert len(complaints(result)) == 1, result.stderr
    assert all(word in complaints(result)[0] for word in words), result.stderr


def moved(before: Counters, after: Counters) -> Counters:
    return {name: value - before[name] for name, value in after.items() if value != before[name]}


def drops(counters: Counters) -> Counters:
    return {name: value for name, value in counters.items() if name.startswith("drop_") and value}


def traffic(counters: Counters) -> list[int]:
    return [counters[name] for name in TRAFFIC]


def mirrored(counters: Counters) -> list[int]:
    """The traffic that the other end must have counted."""
    return [counters[name] for name in ("rcvd_pkts", "sent_pkts", "rcvd_bytes", "sent_bytes")]


def assert_ends_agree(near: Uroce, far: Uroce, far_device: str = "uroce0") -> None:
    """Once nothing is in flight, each end has received exactly what the other sent."""
    with suppress(TimeoutError):  # the assertion below shows the values
        eventually(lambda: traffic(near.stats()) == mirrored(far.stats(far_device)), "calm", 5)
    assert traffic(near.stats()) == mirrored(far.stats(far_device))


def assert_done(report: dict[str, Any], messages: int) -> None:
    assert (report["state"], report["messages"], report["errors"], report["verify_errors"]) == (
        "done", messages, 0, 0), report


def wait_until_freed(uroce: Uroce, device: str = "uroce0") -> None:
    eventually(lambda: not uroce.qps(device), f"the QPs of {device} to go")


def wait_for_messages(uroce: Uroce, flow: int) -> None:
    eventually(lambda: int(uroce.flow(flow)["messages"]), f"flow {flow} to complete a message")
