# SPDX-License-Identifier: BSD-3-Clause
"""Draws a view of the dashboard with matplotlib, for a person to look at."""

import math
import textwrap
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from .dashboard import Line, View, panels

COLUMNS = 5


def with_gaps(line: Line, view: View) -> Line:
    """A point for each step, in seconds from the start. A missing one is NaN, and so a gap."""
    values = {round((at - view.start) / view.step): value for at, value in line}
    return [(step * view.step, values.get(step, math.nan)) for step in range(max(values) + 1)]


def draw(view: View, marks: list[float], path: Path) -> None:
    """`marks` are times, which get a vertical line. Empty panels are listed in the title."""
    shown = [(panel, view.lines(panel)) for panel in panels()]
    empty = [panel["title"] for panel, lines in shown if not lines]
    rows = math.ceil((len(shown) - len(empty)) / COLUMNS)
    figure = Figure(figsize=(4 * COLUMNS, 2.3 * rows + 0.6), layout="constrained")
    figure.suptitle(textwrap.fill(f"{path.stem}. Empty: {'; '.join(empty)}", 250), fontsize=9)
    for index, (panel, lines) in enumerate((pair for pair in shown if pair[1]), 1):
        axes = figure.add_subplot(rows, COLUMNS, index)
        settings = panel["fieldConfig"]["defaults"]
        unit = settings["unit"]
        axes.set_title(f"{panel['title']} ({unit})", fontsize=10)
        if panel["type"] == "stat":
            axes.set(xticks=[], yticks=[])
            values = "\n".join(f"{name}: {line[0][1]:g}" for name, line in lines.items())
            axes.text(0.1, 0.9, values, verticalalignment="top")
            continue
        for name, line in lines.items():
            axes.plot(*zip(*with_gaps(line, view)), marker=".", markersize=3, label=name)
        for mark in marks:
            axes.axvline(mark - view.start, color="grey", linestyle=":")
        axes.set_xlim(0, view.end - view.start)
        axes.set_yscale("log" if "scaleDistribution" in settings.get("custom", {}) else "linear")
        axes.set_ylim(settings.get("min"), settings.get("max"))
        axes.yaxis.set_major_formatter(
            PercentFormatter(1) if unit == "percentunit" else EngFormatter())
        axes.legend(fontsize=7)
    figure.savefig(path, dpi=90)
