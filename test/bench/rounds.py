# SPDX-License-Identifier: BSD-3-Clause
"""Runs cases in rounds, and compares runs that met the same placement of the two CPUs."""

import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass

from harness import CommandError

from .limit import placement
from .trial import Case, Fixtures, Trial, number

# A case reuses a neighbouring case's run of the same trial if that run is no older than this.
FRESH_SECONDS = 2
# Placements are alike within this factor. Different ones are apart by a factor of two or more.
ALIKE_WITHIN = 1.5
FAILURES = (AssertionError, ArithmeticError, CommandError, OSError, RuntimeError, ValueError,
            subprocess.SubprocessError)


@dataclass
class Run:
    cost: float
    time: float
    placements: list[float]  # before and after

    def is_like(self, other: "Run") -> bool:
        placements = self.placements + other.placements
        return max(placements) <= ALIKE_WITHIN * min(placements)


@dataclass
class Ratio:
    """The subject's speed over the baseline's."""

    median: float
    ratios: list[float]
    is_like_with_like: bool
    variant: str  # the baseline's

    def __str__(self) -> str:
        return f"{'' if self.is_like_with_like else '~'}{number(self.median)}"


@dataclass
class Figure:
    variant: str  # the best
    median: float
    low: float
    high: float
    runs: dict[str, list[Run]]  # by variant


@dataclass
class Result:
    case: str
    section: str
    unit: str
    x: int | None
    figures: dict[str, Figure]  # by contender
    ratios: dict[str, dict[str, Ratio]]  # by subject, then by baseline
    failures: list[str]


def figure(case: Case, runs: dict[str, list[Run]]) -> Figure:
    best = min(runs, key=lambda variant: statistics.median(run.cost for run in runs[variant]))
    values = [case.metric.from_cost(run.cost) for run in runs[best]]
    return Figure(best, statistics.median(values), min(values), max(values), runs)


def ratio(subject: Figure, baseline: Figure) -> Ratio:
    """Pairs each run with the nearest of like placement, against the baseline's best variant."""
    def against(variant: str, like_only: bool) -> list[Ratio]:
        ratios = []
        for ours in subject.runs[subject.variant]:
            if others := [run for run in baseline.runs[variant]
                          if run.is_like(ours) or not like_only]:
                nearest = min(others, key=lambda run: abs(run.time - ours.time))
                ratios.append(nearest.cost / ours.cost)
        return [Ratio(statistics.median(ratios), ratios, like_only, variant)] if ratios else []

    # If the best variant has no pair of like placement, a weak variant would stand in for it.
    like_only = bool(against(baseline.variant, True))
    return min((found for variant in baseline.runs for found in against(variant, like_only)),
               key=lambda found: found.median)


def summarise(case: Case, runs: dict[str, dict[str, list[Run]]], failures: list[str]) -> Result:
    """The result of a case. `runs` is by contender, then by variant."""
    figures = {name: figure(case, some) for name, some in runs.items() if some}
    ratios = {subject: {baseline: ratio(figures[subject], figures[baseline])
                        for baseline in case.baselines if baseline in figures}
              for subject in case.subjects if subject in figures}
    return Result(case.name, case.section, case.metric.unit, case.x, figures, ratios, failures)


class Section:
    """Cases that run in turn. A trial that fails is reported, and left out from then on."""

    def __init__(self, cases: list[Case]) -> None:
        self._cases = cases
        self._runs: dict[Trial, list[Run]] = defaultdict(list)
        self._failures: dict[Trial, str] = {}

    def measure(self, rounds: int) -> list[Result]:
        with Fixtures() as fixtures:
            for _ in range(rounds):
                began = time.monotonic()
                for case in self._cases:
                    self._run_case(fixtures, case, began)
                print(".", end="", file=sys.stderr, flush=True)
        return [self._result(case) for case in self._cases]

    def _run_case(self, fixtures: Fixtures, case: Case, round_began: float) -> None:
        """Runs the first baseline, the subjects, and then the other baselines."""
        baselines = list(case.baselines.values())
        fresh_since = max(round_began, time.monotonic() - FRESH_SECONDS)
        before = placement()
        for trials in *baselines[:1], *case.subjects.values(), *baselines[1:]:
            for trial in trials:
                runs = self._runs[trial]
                if trial in self._failures or runs and runs[-1].time > fresh_since:
                    continue
                try:
                    cost = trial.measure(fixtures, *trial.arguments)
                except FAILURES as error:
                    self._failures[trial] = f"{type(error).__name__}: {error}"
                    fixtures.close()
                    continue
                after = placement()
                runs.append(Run(cost, time.monotonic(), [before, after]))
                before = after

    def _result(self, case: Case) -> Result:
        contenders = {**case.subjects, **case.baselines}.items()
        return summarise(
            case,
            {name: {trial.variant: self._runs[trial] for trial in trials if self._runs[trial]}
             for name, trials in contenders},
            [f"{name}: {self._failures[trial]}" for name, trials in contenders
             for trial in trials if trial in self._failures])
