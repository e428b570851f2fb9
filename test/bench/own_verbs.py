# SPDX-License-Identifier: BSD-3-Clause
"""Runs verbs-bench, the project's own verbs program, on the local device."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from harness import BUILD, LocalDevice, Program, eventually

from .flows import RUN_SECONDS
from .paired import Side
from .traffic import Traffic
from .trial import CPUS, TIMEOUT, Fixtures, Trial


def start(device: LocalDevice, job: str, **parameters: int) -> Program:
    parameters |= {"near_cpu": CPUS[0], "far_cpu": CPUS[-1], "ms": round(RUN_SECONDS * 1000)}
    return device.start(BUILD / "test/bench/verbs-bench", job,
                        *(f"{name}={value}" for name, value in parameters.items()))


def measure_job(fixtures: Fixtures, name: str, parameters: tuple[tuple[str, int], ...]) -> float:
    with LocalDevice() as device:
        return float(start(device, name, **dict(parameters)).wait(timeout=TIMEOUT))


def job(name: str, **parameters: int) -> list[Trial]:
    return [Trial(measure_job, (name, tuple(parameters.items())))]


@contextmanager
def repeated(name: str, **parameters: int) -> Iterator[Side]:
    """A job that runs once for each line of its input."""
    with LocalDevice() as device:
        program = start(device, name, **parameters)

        def run() -> float:
            seen = len(program.output)
            assert program.process.stdin
            program.process.stdin.write(b"\n")
            program.process.stdin.flush()
            time.sleep(RUN_SECONDS + 0.002)  # looking meanwhile would take CPU time from the job
            eventually(lambda: program.output[seen:].endswith("\n"), "a run of verbs-bench")
            return float(program.output[seen:])

        yield run
        program.wait()


def writer(traffic: Traffic, idle_qps: int = 0) -> AbstractContextManager[Side]:
    return repeated("write", size=traffic.size, regions=traffic.regions, sges=traffic.sges,
                    offset=traffic.offset, idle_qps=idle_qps)


def measure_writes(fixtures: Fixtures, traffic: Traffic) -> float:
    with writer(traffic) as run:
        run()
        return run()


def trials(traffic: Traffic) -> list[Trial]:
    return [Trial(measure_writes, (traffic,))]
