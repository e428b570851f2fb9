# SPDX-License-Identifier: BSD-3-Clause
"""limit.c: two copies and two CRCs through a shared ring, with no protocol."""

import functools
import json
import subprocess
from pathlib import Path

from harness import BUILD

from .cases import Case
from .trial import TIMEOUT, Trial

MTU = 4096
SLOTS = [32, 64, 128, 256, 512, 1024]


@functools.cache
def program() -> Path:
    built = BUILD / "limit"
    source = Path(__file__).with_name("limit.c")
    subprocess.run(["gcc", "-O2", "-D_GNU_SOURCE", source, "-lisal", "-o", built], check=True)
    return built


def run(*arguments: object) -> dict[str, float]:
    output = subprocess.check_output([str(program()), *map(str, arguments)], timeout=TIMEOUT)
    return dict(json.loads(output))


def measure_round_trip(size: int) -> float:
    return 2 * run("lat", size)["half_rtt_us"] / 1e6


def measure_stream(size: int, slots: int) -> float:
    payload = min(size, MTU)
    packets_a_second = run("bw", payload, slots, size)["mmsg_per_s"] * 1e6
    return size / payload / packets_a_second


def trials(case: Case) -> list[Trial]:
    if case.op == "idle":
        return []
    if case.op == "pingpong":
        return [Trial("lat", measure_round_trip, (case.size,))]
    return [Trial(f"{slots} slots", measure_stream, (case.size, slots)) for slots in SLOTS]
