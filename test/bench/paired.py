# SPDX-License-Identifier: BSD-3-Clause
"""Measures small differences between two ways of running uroce.

The machine's speed swings by more than those differences. So the two ways alternate in short runs,
and the result is the median of the ratios of neighbouring runs.
"""

import statistics
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass

from harness import Uroce

from .flows import PEER, RUN_SECONDS, rerun

PAIRS_IN_A_RUN = 12

# A Side runs once, and returns the seconds that one unit of work took.
Side = Callable[[], float]


@dataclass(frozen=True)
class Comparison:
    name: str
    against: str
    sides: Callable[[], AbstractContextManager[tuple[Side, Side]]]  # the subject, and its baseline
    is_short: bool = False  # in the short form


@dataclass
class Outcome:
    case: str
    against: str
    median: float  # the subject's speed over its baseline's
    quartiles: list[float]
    ratios: list[float]


@contextmanager
def flow_side(uroce: Uroce, **keys: object) -> Iterator[Side]:
    """A flow of writes, of 64 bytes unless `keys` say otherwise. `uroce` ends with the `with`."""
    with uroce:
        flow = uroce.add_flow(PEER, "write", "uroce0", seconds=RUN_SECONDS, **keys)

        def run() -> float:
            seconds, messages = rerun(uroce, flow)
            return seconds / messages

        yield run


def sample(comparison: Comparison) -> list[float]:
    """The ratios of one run. Each run has new processes, since memory placement sways speed too."""
    ratios = []
    with comparison.sides() as (subject, baseline):
        subject(), baseline()
        for pair in range(PAIRS_IN_A_RUN):
            first, second = (baseline, subject) if pair % 2 else (subject, baseline)
            ratio = second() / first()
            ratios.append(1 / ratio if pair % 2 else ratio)
    return ratios


def compare(comparison: Comparison, runs: int) -> Outcome:
    ratios = [ratio for _ in range(runs) for ratio in sample(comparison)]
    low, median, high = statistics.quantiles(ratios)
    return Outcome(comparison.name, comparison.against, median, [low, high], ratios)
