# SPDX-License-Identifier: BSD-3-Clause
"""What uroce costs with no traffic: the time to start, and an idle process's CPU and memory."""

import mmap
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from harness import PROGRAM, UROCE_RUN, LocalDevice, Namespace, eal_options

from . import flows
from .cpu import process_seconds
from .perftest import PORT
from .traffic import Traffic
from .trial import CPUS, MIB, MILLISECONDS, TIMEOUT, Case, Fixtures, Metric, Trial

SETTLING_SECONDS = 0.3
IDLE_SECONDS = 0.5


def seconds_to_run(command: Sequence[object], environment: Mapping[str, str], says: str) -> float:
    began = time.perf_counter()
    output = subprocess.check_output(list(map(str, command)), env=environment, text=True,
                                     stderr=subprocess.STDOUT, timeout=TIMEOUT)
    seconds = time.perf_counter() - began
    if says not in output:
        raise RuntimeError(f"{command} did not say {says!r}:\n{output}")
    return seconds


def list_devices(fixtures: Fixtures) -> float:
    with LocalDevice() as device:
        return seconds_to_run([UROCE_RUN, "ibv_devices"], device.environment, "uroce0")


def start_and_quit(fixtures: Fixtures) -> float:
    command = [PROGRAM, *eal_options("bench", len(CPUS)), "--", "--pair", "--cmdline-file",
               "/dev/null"]
    with LocalDevice() as scratch:
        return seconds_to_run(command, scratch.environment, "ready")


@contextmanager
def idle_verbs_program() -> Iterator[int]:
    """Yields the pid of a server that has a region, a CQ and a QP, and waits for its client."""
    with Namespace() as namespace, LocalDevice(namespace.enter) as device:
        server = device.serve("ibv_rc_pingpong", "-g", 1, port=PORT)
        time.sleep(SETTLING_SECONDS)
        yield server.pid


@contextmanager
def idle_pair() -> Iterator[int]:
    with flows.joined("ring") as ends, ends.warm_flow(Traffic()):
        time.sleep(SETTLING_SECONDS)
        yield ends.near.process.pid


def cpu_use(fixtures: Fixtures, is_verbs: bool) -> float:
    pid = fixtures.shared(idle_verbs_program if is_verbs else idle_pair)
    used, began = process_seconds(pid), time.monotonic()
    time.sleep(IDLE_SECONDS)
    return (process_seconds(pid) - used) / (time.monotonic() - began)


def resident_bytes(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * mmap.PAGESIZE


def added_memory(fixtures: Fixtures) -> float:
    """The program can't run without a device, so the `cat` of a Namespace is the baseline."""
    return resident_bytes(fixtures.shared(idle_verbs_program)) - \
        resident_bytes(fixtures.shared(Namespace).pid)


CASES = [
    Case("footprint", "start and end", MILLISECONDS, is_short=True, subjects={
        "uroce-run ibv_devices": [Trial(list_devices)], "uroce --pair": [Trial(start_and_quit)]}),
    Case("footprint", "idle CPU", Metric("% core", lambda cost: cost * 100), is_short=True,
         subjects={"verbs": [Trial(cpu_use, (True,))],
                   "uroce --pair": [Trial(cpu_use, (False,))]}),
    Case("footprint", "idle added memory", Metric("MiB", lambda cost: cost / MIB), is_short=True,
         subjects={"verbs": [Trial(added_memory)]}),
]
