# SPDX-License-Identifier: BSD-3-Clause
"""Draws the total and the fairness: against the size or the QPs, and over time."""

import math
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from .options import format_size
from .results import Row

STYLE = {"axes.grid": True, "grid.alpha": 0.3, "axes.spines.top": False, "font.size": 9,
         "axes.spines.right": False, "text.parse_math": False, "legend.frameon": False,
         "svg.fonttype": "none"}
WIDTH_INCHES = 10
PANEL_INCHES = 2.1
MOST_NAMED_FLOWS = 10
MOST_LEVEL_TITLES = 6
MOST_TITLES = 48
FAIRNESS = "fairness (Jain's index)"
SETTINGS = ["dcqcn", "size", "qps"]


def column(rows: list[Row], key: str, scale: float = 1) -> list[float]:
    return [math.nan if row[key] is None else row[key] * scale for row in rows]


def describe(row: Row, keys: list[str]) -> str:
    size = format_size(row["size"])
    texts = {"dcqcn": f"DCQCN {row['dcqcn']}",
             "size": f"{size} B" if size.isdigit() else f"{size[:-1]} {size[-1]}iB",
             "qps": f"{row['qps']} QP{'s' if row['qps'] > 1 else ''}"}
    return ", ".join(texts[key] for key in keys if row[key] is not None)


def draw_sweep(figure: Any, rows: list[Row], varied: list[str]) -> None:
    """Has the size on its x axis, or else the QPs, and a line for each of the other settings."""
    x_key = "size" if "size" in varied else "qps"
    ticks = sorted({row[x_key] for row in rows})
    lines: dict[str, list[Row]] = {}
    for row in rows:
        lines.setdefault(describe(row, [key for key in varied if key != x_key]), []).append(row)
    panels = {"total_gbps": "total received, Gb/s", "messages_per_s": "messages/s",
              "fairness": FAIRNESS}
    for axes, (key, label) in zip(figure.subplots(1, len(panels)), panels.items()):
        for name, line in lines.items():
            axes.plot(column(line, x_key), column(line, key), marker="o", markersize=3, label=name)
        axes.set_xscale("symlog", base=2, linthresh=1)
        shown = ticks[::math.ceil(len(ticks) / 8)]
        axes.set_xticks(shown, [format_size(tick) for tick in shown])
        axes.minorticks_off()
        axes.set(xlabel="bytes in a message" if x_key == "size" else "QPs in a flow", ylabel=label)
        axes.set_ylim(0, 1.05 if key == "fairness" else None)
    if len(lines) > 1:
        axes.legend(loc="lower left")


def draw_run(panels: list[Any], rows: list[Row], start: float, is_labelled: bool) -> None:
    times = [start + row["time"] for row in rows]
    flows = [key for key in rows[0] if key.startswith("gbps_")]

    def draw(panel: int, key: str, label: str, colour: str, scale: float = 1) -> None:
        panels[panel].plot(times, column(rows, key, scale), color=colour, linewidth=1.2,
                           marker="." if len(rows) == 1 else "", label=label if is_labelled else "")

    draw(0, "total_gbps", "total", "black")
    for index, key in enumerate(flows if len(flows) > 1 else []):
        draw(0, key, key.removeprefix("gbps_") if len(flows) <= MOST_NAMED_FLOWS else "",
             f"C{index}")
    draw(1, "fairness", "", "black")
    if len(panels) > 2:
        draw(2, "queue_bytes", "", "black", 1e-3)
        draw(3, "marks_per_s", "marked", "C0")
        draw(3, "drops_per_s", "dropped", "C3")


def draw_time(figure: Any, runs: list[tuple[Row, list[Row]]], varied: list[str],
              has_bottleneck: bool) -> None:
    """Lays the runs end to end."""
    labels = ["Gb/s" if runs[0][0]["type"] == "rc" else "sent, Gb/s", FAIRNESS]
    if has_bottleneck:
        labels += ["bottleneck's queue, kB", "packets/s"]
    panels = list(figure.subplots(len(labels), 1, sharex=True))
    is_crowded = len(runs) > MOST_LEVEL_TITLES
    start = 0.0
    for index, (row, time_rows) in enumerate(runs):
        if time_rows:
            draw_run(panels, time_rows, start, not panels[0].get_legend_handles_labels()[0])
        for axes in panels if index % 2 else []:
            axes.axvspan(start, start + row["seconds"], color="0.94", zorder=0, linewidth=0)
        if index % math.ceil(len(runs) / MOST_TITLES) == 0:
            panels[0].text(start + row["seconds"] / 2, 1.03, describe(row, varied), ha="center",
                           va="bottom", transform=panels[0].get_xaxis_transform(),
                           rotation=90 if is_crowded else 0, size=7 if is_crowded else 10)
        start += row["seconds"]
    for axes, label in zip(panels, labels):
        axes.set_ylabel(label)
        axes.set_ylim(0, 1.05 if label == FAIRNESS else 1.08 * max(axes.dataLim.y1, 0) or 1)
        if axes.get_legend_handles_labels()[0]:
            axes.legend(loc="upper left", bbox_to_anchor=(1, 1), labelspacing=0.2)
    panels[-1].set(xlabel="seconds, run after run" if len(runs) > 1 else "seconds",
                   xlim=(0, start or 1))


def write_plot(path: str, runs: list[tuple[Row, list[Row]]], has_bottleneck: bool) -> None:
    """Each run is its row of the first CSV file, and its rows of the second."""
    rows = [row for row, _ in runs]
    varied = [key for key in SETTINGS if len({row[key] for row in rows}) > 1]
    is_sweep = "size" in varied or "qps" in varied
    heights = [1.3] * is_sweep + [4 if has_bottleneck else 2.5]
    with matplotlib.rc_context(STYLE):
        figure = Figure((WIDTH_INCHES, PANEL_INCHES * sum(heights)), layout="constrained")
        parts = figure.subfigures(len(heights), 1, height_ratios=heights, squeeze=False)[:, 0]
        flows = f"{rows[0]['flows']} flow{'s' if rows[0]['flows'] > 1 else ''}"
        fixed = describe(rows[0], [key for key in SETTINGS if key not in varied])
        parts[0].suptitle(f"{flows} of {rows[0]['type'].upper()} {rows[0]['op']}, {fixed}"
                          .removesuffix(", "))
        if is_sweep:
            draw_sweep(parts[0], rows, varied)
        draw_time(parts[-1], runs, varied, has_bottleneck)
        figure.savefig(path, dpi=110)
