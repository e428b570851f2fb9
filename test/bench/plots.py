# SPDX-License-Identifier: BSD-3-Clause
"""Small SVG plots of the headline cases and of the sweep's axes: medians, from min to max."""

import itertools
from pathlib import Path
from typing import Any

from .rounds import Figure, Result
from .trial import number

COLOURS = {"ring": "#0072b2", "memif": "#56b4e9", "af_packet": "#cc79a7", "perftest": "#009e73",
           "perftest, lists": "#006046", "verbs": "#009e73", "limit": "#444444",
           "UCX/TCP": "#d55e00", "UCX/shm": "#e69f00"}
# Text stays text in the SVG, and element ids don't change from run to run.
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "uroce", "font.size": 9,
         "axes.spines.top": False, "axes.spines.right": False, "xtick.minor.bottom": False}
PANEL_INCHES = (4.4, 2.8)


def whiskers(figures: list[Figure]) -> list[list[float]]:
    return [[f.median - f.low for f in figures], [f.high - f.median for f in figures]]


def tick_label(value: float, position: int) -> str:
    for unit, letter in (1e6, "M"), (1e3, "k"):
        if value >= unit:
            return f"{value / unit:g}{letter}"
    return f"{value:g}"


def draw_bars(panel: Any, results: list[Result]) -> None:
    [result] = results
    figures = list(result.figures.values())
    bars = panel.barh(list(result.figures), [figure.median for figure in figures],
                      xerr=whiskers(figures), color=[COLOURS[name] for name in result.figures])
    panel.bar_label(bars, [number(figure.median) for figure in figures], padding=3)
    panel.invert_yaxis()
    panel.margins(x=0.15)
    panel.set(title=result.case.removeprefix(f"{result.section}: "), xlabel=result.unit)


def draw_lines(panel: Any, results: list[Result]) -> None:
    for name, colour in COLOURS.items():
        if points := [result for result in results if name in result.figures]:
            figures = [point.figures[name] for point in points]
            panel.errorbar([point.x for point in points], [figure.median for figure in figures],
                           whiskers(figures), label=name, color=colour, marker=".", elinewidth=0.6,
                           linestyle="-" if name in points[0].ratios else "--")
    title = results[0].section.removeprefix("sweep, ")
    panel.set(title=title, xscale="log", yscale="log", ylabel=results[0].unit,
              xlabel=title.split(" by ")[1].replace("size", "bytes"))
    panel.xaxis.set_major_formatter(tick_label)
    panel.yaxis.set_major_formatter(tick_label)
    panel.grid(axis="y", linewidth=0.3)
    panel.legend(fontsize=7, frameon=False, ncols=2)


def draw(results: list[Result], directory: Path) -> None:
    import matplotlib.figure  # takes a second, which a run with no plots should not wait for

    axes = [list(some) for _, some in itertools.groupby(
        (result for result in results if result.x), lambda result: result.section)]
    sheets = {
        "headline": (draw_bars, [[result] for result in results if result.section == "headline"]),
        "sizes": (draw_lines, [axis for axis in axes if axis[0].section.endswith("size")]),
        "scale": (draw_lines, [axis for axis in axes if not axis[0].section.endswith("size")]),
    }
    matplotlib.rcParams.update(STYLE)
    for name, (draw_panel, panels) in sheets.items():
        if rows := (len(panels) + 1) // 2:
            sheet = matplotlib.figure.Figure((2 * PANEL_INCHES[0], rows * PANEL_INCHES[1]),
                                             layout="constrained")
            for n, some in enumerate(panels):
                draw_panel(sheet.add_subplot(rows, 2, n + 1), some)
            sheet.savefig(directory / f"bench-{name}.svg", metadata={"Date": None})
