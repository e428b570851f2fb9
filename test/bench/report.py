# SPDX-License-Identifier: BSD-3-Clause
"""Turns the runs into medians and ratios, as a table and as JSON."""

import json
import platform
import re
import statistics
from dataclasses import asdict, dataclass
from pathlib import Path

from .cases import Case
from .paired import Outcome
from .trial import CPUS, Trial

SUBJECT = "uroce"
LEGEND = """\
Figures are medians, with (max - min) / median beside them. Each baseline shows its best variant.
A ratio is uroce's speed over the baseline's, so above 1 is faster, for latency too."""


@dataclass
class Figure:
    variant: str
    median: float
    spread: float
    samples: list[float]
    cost: float


@dataclass
class Result:
    case: str
    unit: str
    figures: dict[str, Figure]  # by contender
    ratios: dict[str, float]  # by baseline


def best_figure(case: Case, trials: list[Trial], costs: dict[Trial, list[float]]) -> Figure:
    best = min(trials, key=lambda trial: statistics.median(costs[trial]))
    cost = statistics.median(costs[best])
    samples = [case.metric.from_cost(run, case.size) for run in costs[best]]
    median = case.metric.from_cost(cost, case.size)
    spread = (max(samples) - min(samples)) / median if median else 0
    return Figure(best.variant, median, spread, samples, cost)


def summarise(
    case: Case, trials: dict[str, list[Trial]], costs: dict[Trial, list[float]]
) -> Result:
    figures = {name: best_figure(case, some, costs) for name, some in trials.items() if some}
    ratios = {name: figure.cost / figures[SUBJECT].cost
              for name, figure in figures.items() if name != SUBJECT}
    return Result(case.name, case.metric.unit, figures, ratios)


def number(value: float) -> str:
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def cells(result: Result, contender: str) -> dict[str, str]:
    """One contender's columns of a row, by heading."""
    figure = result.figures.get(contender)
    spread = f"({figure.spread:.0%})" if figure else ""
    columns = {contender: f"{number(figure.median)} {spread:>6}" if figure else ""}
    if contender != SUBJECT:
        columns["variant"] = figure.variant if figure else ""
        columns["ratio"] = number(result.ratios[contender]) if figure else ""
    return columns


def aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows)]
    return ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]).rstrip()
            for row in rows]


def table(results: list[Result], contenders: list[str]) -> str:
    rows = [["case", "unit", *(head for name in contenders for head in cells(results[0], name))]]
    for result in results:
        rows.append([result.case, result.unit,
                     *(cell for name in contenders for cell in cells(result, name).values())])
    return "\n".join([*aligned(rows), "", LEGEND])


def paired_table(outcomes: list[Outcome]) -> str:
    rows = [["case", "against", "speed", "quartiles"]]
    rows += [[outcome.case, outcome.against, f"{outcome.median:.1%}",
              "{:.1%} to {:.1%}".format(*outcome.quartiles)] for outcome in outcomes]
    return "\n".join(aligned(rows))


def as_json(results: list[Result], outcomes: list[Outcome], runs: int) -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = {"cpu": model and model[1], "cpus": CPUS, "kernel": platform.release()}
    document = {"machine": machine, "runs": runs, "results": [asdict(r) for r in results],
                "comparisons": [asdict(outcome) for outcome in outcomes]}
    return json.dumps(document, indent=2) + "\n"
