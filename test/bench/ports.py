# SPDX-License-Identifier: BSD-3-Clause
"""uroce's frames a second, ACKs included, beside testpmd's on the same kind of port."""

import os
import subprocess
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path

from harness import Telemetry, eal_options, eventually

from . import flows
from .traffic import Traffic
from .trial import KIB, MILLIONS_A_SECOND, Case, Fixtures, Trial

BARE_SECONDS = 0.1
# Ethernet, IPv4, UDP, BTH and ICRC; then the RETH, which only a write's first packet has.
OVERHEAD = 14 + 20 + 8 + 12 + 4
RETH = 16
TESTPMD_OPTIONS = ["--total-num-mbufs=4096", "--mbuf-size=8320", "--no-mlockall",
                   "--disable-link-check", "--no-lsc-interrupt", "--no-flush-rx"]


def start_testpmd(stack: ExitStack, port: flows.Port, *options: str) -> Telemetry:
    """Starts testpmd. Its main lcore sleeps on stdin, and shares the forwarding lcore's CPU."""
    directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="uroce-"))
    process = stack.enter_context(subprocess.Popen(
        [*port.enter, "stdbuf", "-oL", "dpdk-testpmd",
         *eal_options("bare", 2, 256, cpus=[port.cpu]), f"--vdev={port.vdev}",
         "--", *TESTPMD_OPTIONS, *options],
        env={**os.environ, "RUNTIME_DIRECTORY": directory}, text=True,
        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT))
    stack.callback(process.kill)
    said = ""
    while "Press enter" not in said:
        assert process.stdout
        if not (line := process.stdout.readline()):
            raise RuntimeError(f"dpdk-testpmd ended:\n{said}")
        said += line
    return stack.enter_context(closing(Telemetry(Path(directory, "dpdk/bare/dpdk_telemetry.v2"))))


def measure_bare(fixtures: Fixtures, kind: str, frame_bytes: int) -> float:
    with flows.link(kind) as (near, far), ExitStack() as stack:
        receiver = start_testpmd(stack, far, "--forward-mode=rxonly")
        start_testpmd(stack, near, "--forward-mode=txonly", f"--txpkts={frame_bytes}")

        def arrived() -> int:
            return int(receiver.ask("/ethdev/stats", 0)["ipackets"])

        eventually(arrived, "the first frame")
        time.sleep(BARE_SECONDS)  # the first laps fault the buffers in
        before, began = arrived(), time.perf_counter()
        time.sleep(BARE_SECONDS)
        frames = arrived() - before
        seconds = time.perf_counter() - began
    return seconds / frames


def measure_ours(fixtures: Fixtures, kind: str, traffic: Traffic) -> float:
    ends = fixtures.shared(flows.joined, kind)

    def arrived() -> int:
        return ends.near.stats()["rcvd_pkts"] + ends.far.stats()["rcvd_pkts"]

    with ends.warm_flow(traffic) as flow:
        before = arrived()
        seconds, _ = flows.rerun(ends.near, flow)
        return seconds / (arrived() - before)


def case(kind: str, traffic: Traffic, frame_bytes: int) -> Case:
    bare = {"bare port": [Trial(measure_bare, (kind, frame_bytes))]}
    return Case("frames", f"{kind}, {traffic.label}", MILLIONS_A_SECOND,
                {kind: [Trial(measure_ours, (kind, traffic))]}, bare, is_short=True)


CASES = [case(kind, Traffic("write", size), frame_bytes) for kind in ("memif", "af_packet")
         for size, frame_bytes in [(64, OVERHEAD + RETH + 64), (64 * KIB, OVERHEAD + 4 * KIB)]]
