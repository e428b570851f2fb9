#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Draws the series that the bottleneck simulation wrote: the senders' rates, and the queue."""

import argparse
import csv
from pathlib import Path

from matplotlib import rcParams
from matplotlib.figure import Figure

ECN_MAX_THRESHOLD_KB = 200
SAMPLES_PER_POINT = 4


def read_columns(path: Path) -> list[list[float]]:
    """The time, the queue and each sender's rate, as means of SAMPLES_PER_POINT samples."""
    with path.open(newline="") as file:
        rows = [[float(cell) for cell in row] for row in list(csv.reader(file))[1:] if row]
    if len(rows) < SAMPLES_PER_POINT or min(map(len, rows)) < 3:
        raise ValueError("it holds no series")
    return [[sum(column[start:start + SAMPLES_PER_POINT]) / SAMPLES_PER_POINT
             for start in range(0, len(column) - SAMPLES_PER_POINT + 1, SAMPLES_PER_POINT)]
            for column in zip(*rows)]


def draw(columns: list[list[float]], path: Path) -> None:
    times, queue, *senders = columns
    # A fixed salt makes the same series give the same file.
    rcParams.update({"svg.hashsalt": "uroce", "svg.fonttype": "none"})
    figure = Figure(figsize=(9, 5.5), layout="constrained")
    rates, depth = figure.subplots(2, sharex=True, gridspec_kw={"height_ratios": [5, 2]})
    rates.plot(times, [sum(point) for point in zip(*senders)], "k--", linewidth=1, label="all")
    for number, sender in enumerate(senders, 1):
        rates.plot(times, sender, linewidth=1, label=f"sender {number}")
    rates.set(title="Eight senders join and leave one port", ylabel="Rate (Gb/s)", ylim=(0, None))
    rates.legend(loc="center", ncol=3, frameon=False)
    depth.plot(times, queue, "k", linewidth=1)
    depth.axhline(ECN_MAX_THRESHOLD_KB, color="gray", linestyle=":",
                  label="every packet is marked above")
    depth.set(xlabel="Time (ms)", ylabel="Mean queue (kB)", xlim=(0, times[-1]),
              ylim=(0, 1.4 * max(ECN_MAX_THRESHOLD_KB, *queue)))
    depth.legend(loc="upper right", frameon=False)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("series", type=Path, help="the CSV file")
    parser.add_argument("plot", type=Path, help="an SVG or PNG file to write")
    arguments = parser.parse_args()
    try:
        draw(read_columns(arguments.series), arguments.plot)
    except (OSError, ValueError) as error:
        parser.exit(1, f"Can't draw {arguments.series}: {error}\n")


if __name__ == "__main__":
    main()
