# SPDX-License-Identifier: BSD-3-Clause
"""Addresses, ports, load and checks that several files of system tests use."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import BUILD, PROGRAM, Namespace, Uroce, af_packet, eal_options, eventually, memif

# As with --pair, the near end has the first address and the far end the second.
NEAR = "192.0.2.1"
FAR = "192.0.2.2"
NOBODY = "192.0.2.9"
OPS = ["send", "write", "read", "fetch_add", "cmp_swap", "pingpong"]
ATOMICS = ["fetch_add", "cmp_swap"]
TRAFFIC = ["sent_pkts", "rcvd_pkts", "sent_bytes", "rcvd_bytes"]
NORMAL_START = re.compile(r"EAL: |TELEMETRY: |rte_pmd_memif_probe|uroce: ready$"
                          r"|uroce: \w+: \S+ on net_\w+, MTU ")
# An ACK timeout of 4 s, so that a busy machine causes no retransmission.
LONG_ACK_TIMEOUT = 20
SEND_FRAMES = """
import socket, sys
interface, frame, count = sys.argv[1:]
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
    wire.bind((interface, 0))
    for _ in range(int(count)):
        wire.send(bytes.fromhex(frame))
"""

Counters = dict[str, int]


def on_veth(namespace: Namespace, interface: str, **ring: int) -> dict[str, Any]:
    """The settings of a Uroce with its port on `interface`. `ring` has af_packet()'s sizes."""
    return {"vdevs": [af_packet(interface, **ring)], "enter": namespace.enter}


def on_memif(socket: Path, role: str, bsize: int = 4352) -> dict[str, Any]:
    """The settings of a Uroce with a memif port. The server must start first."""
    return {"vdevs": [memif(socket, role, bsize)]}


def run_command(
    *command: object, stdin: str = "", rundir: Path | None = None
) -> subprocess.CompletedProcess[str]:
    """Runs a DPDK program to its end, in `rundir` or else in a new runtime directory."""
    with tempfile.TemporaryDirectory(prefix="uroce-") as directory:
        return subprocess.run(
            list(map(str, command)), input=stdin, capture_output=True, text=True, errors="replace",
            timeout=60, env={**os.environ, "RUNTIME_DIRECTORY": str(rundir or directory)})


def run(
    *options: object, stdin: str = "", vdevs: Sequence[str] = ()
) -> subprocess.CompletedProcess[str]:
    """Runs uroce to its end, with `options` after the usual EAL options."""
    ports = (f"--vdev={vdev}" for vdev in vdevs)
    return run_command(PROGRAM, *eal_options("test"), *ports, "--", *options, stdin=stdin)


def replies(result: subprocess.CompletedProcess[str]) -> list[Any]:
    """The replies that a run with --json printed."""
    return [json.loads(line) for line in result.stdout.splitlines()]


def error_lines(result: subprocess.CompletedProcess[str]) -> list[str]:
    """The lines on stderr, but for those of a normal start."""
    return [line for line in result.stderr.splitlines() if not NORMAL_START.match(line)]


def assert_refused(result: subprocess.CompletedProcess[str], *words: str) -> None:
    """The program exited with a failure, and wrote one error line that has all the words."""
    assert 0 < result.returncode < 128, result.stderr
    assert len(error_lines(result)) == 1, result.stderr
    assert all(word in error_lines(result)[0] for word in words), result.stderr


def deltas(before: Counters, after: Counters) -> Counters:
    """By how much each counter changed, for the counters that did."""
    return {name: value - before[name] for name, value in after.items() if value != before[name]}


def drops(counters: Counters) -> Counters:
    return {name: value for name, value in counters.items() if name.startswith("drop_") and value}


def traffic(counters: Counters) -> list[int]:
    return [counters[name] for name in TRAFFIC]


def mirrored(counters: Counters) -> list[int]:
    """What traffic() must give for the other end of the link."""
    return [counters[name] for name in ("rcvd_pkts", "sent_pkts", "rcvd_bytes", "sent_bytes")]


def assert_ends_agree(near: Uroce, far: Uroce, far_device: str = "uroce0") -> None:
    """Once nothing is in flight, each end has received exactly what the other sent."""
    with suppress(TimeoutError):  # the assertion below shows the values
        eventually(lambda: traffic(near.stats()) == mirrored(far.stats(far_device)),
                   "the counters to agree", 5)
    assert traffic(near.stats()) == mirrored(far.stats(far_device))


def assert_done(report: dict[str, Any], messages: int) -> None:
    assert (report["state"], report["messages"], report["errors"], report["verify_errors"]) == (
        "done", messages, 0, 0), report


def wait_until_freed(uroce: Uroce, device: str = "uroce0") -> None:
    eventually(lambda: not uroce.qps(device), f"the QPs of {device} to go")


def wait_for_messages(uroce: Uroce, flow: int) -> None:
    eventually(lambda: int(uroce.flow(flow)["messages"]), f"flow {flow} to complete a message")


def start_load(uroce: Uroce, **keys: object) -> int:
    """Starts a flow of writes that runs until it is deleted, and waits for its first message."""
    flow = uroce.start_flow(FAR, "write", "uroce0", timeout=LONG_ACK_TIMEOUT, **keys)
    wait_for_messages(uroce, flow)
    return flow


def wait_for_more(uroce: Uroce, name: str, device: str = "uroce0", **keys: object) -> None:
    before = uroce.stats(device, **keys)[name]
    eventually(lambda: uroce.stats(device, **keys)[name] > before, f"{name} to rise")


def send_frames(namespace: Namespace, interface: str, frame: bytes, count: int) -> None:
    namespace.run(sys.executable, "-IS", "-c", SEND_FRAMES, interface, frame.hex(), count)


@contextmanager
def frozen(uroce: Uroce) -> Iterator[None]:
    """Stops every thread of the process within the `with`."""
    uroce.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, uroce.process.pid, os.WSTOPPED)
        yield
    finally:
        uroce.process.send_signal(signal.SIGCONT)


def rigged(**settings: object) -> list[str]:
    """The `enter` that makes a Uroce run uroce-rigged. rigged.c explains the settings."""
    program = shlex.quote(str(BUILD / "test" / "system" / "uroce-rigged"))
    return ["env", *(f"{name}={value}" for name, value in settings.items()),
            "sh", "-c", f'exec {program} "$@"']


def rerun_flow(uroce: Uroce, flow: int, messages: int) -> None:
    """Starts a flow that is ready or done, and checks that it completes `messages`."""
    uroce.ask("/rdma/flow/start", flow)
    assert_done(uroce.wait_flow(flow), messages)


def add_ready_flow(uroce: Uroce, op: str, **keys: object) -> int:
    """Adds a flow to FAR, and waits until its QPs are connected."""
    flow = uroce.add_flow(FAR, op, "uroce0", **keys)
    assert uroce.wait_flow(flow, "ready")["state"] == "ready"
    return flow


def remove_links_into(folder: Path) -> None:
    """Removes the links that uroce-run has made to an installation whose path the loader splits."""
    for link in Path(f"/tmp/uroce-{os.geteuid()}").glob("lib-*"):
        if link.resolve().is_relative_to(folder):
            link.unlink()
