# SPDX-License-Identifier: BSD-3-Clause
"""The results, as tables and as JSON."""

import json
import platform
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .paired import Outcome
from .rounds import Figure, Result
from .targets import Verdict
from .trial import CPUS, number

LEGEND = """\
Figures are medians, with (max - min) / median beside them, and the best variant. A ratio is
uroce's speed over the baseline's, so above 1 is faster, for latency too. It is the median over
pairs of runs that met the same placement of the CPUs; ~ marks one that had no such pair.
A pingpong's figure is the mean half round trip of a send."""


def figure_cells(figure: Figure | None) -> list[str]:
    if not figure:
        return ["", ""]
    spread = (figure.high - figure.low) / figure.median if figure.median else 0
    return [f"{number(figure.median)} {f'({spread:.0%})':>6}", figure.variant]


def aligned(rows: list[list[str]], words: int) -> str:
    """Lays out a table. The first `words` columns go left, and empty columns are left out."""
    columns = [column for column in zip(*rows) if any(column)]
    padded = [[(str.ljust if n < words else str.rjust)(cell, max(map(len, column)))
               for cell in column] for n, column in enumerate(columns)]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded))


def table(results: list[Result]) -> str:
    """A row for each subject of each case."""
    baselines = list({name: None for result in results for name in result.figures
                      if name not in result.ratios})
    rows = [["case", "through", "unit", "uroce", "",
             *(head for name in baselines for head in (name, "", "ratio"))]]
    for result in results:
        for n, (subject, ratios) in enumerate(result.ratios.items()):
            row = ["" if n else result.case, subject, result.unit,
                   *figure_cells(result.figures[subject])]
            for name in baselines:
                row += [*figure_cells(None if n else result.figures.get(name)),
                        str(ratios.get(name, ""))]
            rows.append(row)
    failures = [f"FAILED {result.case}, {failure}"
                for result in results for failure in result.failures]
    return "\n".join([aligned(rows, 3), *failures])


def paired_table(outcomes: list[Outcome]) -> str:
    rows = [["case", "against", "speed", "quartiles"]]
    rows += [[outcome.case, outcome.against, f"{outcome.median:.1%}",
              "{:.1%} to {:.1%}".format(*outcome.quartiles)] for outcome in outcomes]
    return aligned(rows, 2)


def target_table(verdicts: list[Verdict]) -> str:
    rows = [["target", "through", "wanted", "measured", "verdict"]]
    rows += [[verdict.target, verdict.through, verdict.wanted, verdict.measured, verdict.verdict]
             for verdict in verdicts]
    return aligned(rows, len(rows[0]))


def as_json(lists: Mapping[str, Sequence[Any]]) -> str:
    """The JSON document of a run. Each of `lists` has dataclasses."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    machine = {"cpu": model and model[1], "cpus": CPUS, "kernel": platform.release()}
    document = {name: [asdict(item) for item in items] for name, items in lists.items()}
    return json.dumps({"machine": machine, **document}, indent=1) + "\n"
