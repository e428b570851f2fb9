# SPDX-License-Identifier: BSD-3-Clause
"""Runs limit.c, which makes two copies and two CRCs through a shared ring, with no protocol."""

import subprocess

from harness import BUILD

from .traffic import Traffic, count_for
from .trial import CPUS, TIMEOUT, Fixtures, Trial

RUN_SECONDS = 0.02
SLOTS = [32, 64, 128, 256, 512, 1024]
LATENCY_SLOTS = 256
PROBE_ROUND_TRIPS = 4096


def run(*arguments: object) -> float:
    command = [str(BUILD / "test/bench/limit"), *map(str, arguments)]
    return float(subprocess.check_output(command, timeout=TIMEOUT))


def placement() -> float:
    """How far apart the two CPUs are now: the seconds that a small frame takes to cross."""
    return run("lat", 64, SLOTS[0], 64, PROBE_ROUND_TRIPS) if len(CPUS) > 1 else 0


def measure(fixtures: Fixtures, mode: str, size: int, mtu: int, slots: int) -> float:
    packets = -(-size // mtu)
    payload = -(-size // packets)
    count = count_for(RUN_SECONDS, payload, 600 if mode == "lat" else 40, 12)
    return packets * run(mode, payload, slots, 1 << (size - 1).bit_length(), count)


def trials(traffic: Traffic) -> list[Trial]:
    """limit.c has no round trips of several packets, so their limit is the time to stream them."""
    if traffic.is_pingpong and traffic.size <= traffic.mtu:
        return [Trial(measure, ("lat", traffic.size, traffic.mtu, LATENCY_SLOTS))]
    return [Trial(measure, ("bw", traffic.size, traffic.mtu, slots), f"{slots} slots")
            for slots in SLOTS]
