# SPDX-License-Identifier: BSD-3-Clause
"""Runs each point of the sweep, prints its result, and writes the files."""

import csv
import importlib.util
import os
import signal
import sys
from contextlib import ExitStack
from typing import TextIO

from . import Failure
from .hosts import Hosts, find_hosts, own_hosts
from .options import Options, format_size, parse_options
from .results import Point, Row
from .runs import Interrupted, defer_signals, run_point, set_bottleneck

# The columns that are printed, and their formats.
SHOWN = {"dcqcn": "", "size": "", "qps": "", "total_gbps": ".3f", "fairness": ".3f",
         "lat_p99_ns": "", "lost": "", "marks": "", "cnps": "", "drops": ""}
LEAST_WIDTH = 6


class CsvFile:
    """Has each row as soon as it is known. An earlier file stays until the first row."""

    def __init__(self, stack: ExitStack, path: str) -> None:
        self.path = path
        self._stack = stack
        self._file: TextIO | None = None
        if not os.access(path if os.path.exists(path) else os.path.dirname(path) or ".", os.W_OK):
            raise Failure(f"can't write {path}: its directory is missing, or you may not")

    def add(self, rows: list[Row]) -> None:
        if self._file is None:
            self._file = self._stack.enter_context(
                open(self.path, "w", newline="", errors="backslashreplace"))
        writer = csv.writer(self._file, lineterminator="\n")
        if rows and self._file.tell() == 0:
            writer.writerow(rows[0])
        writer.writerows(row.values() for row in rows)
        self._file.flush()


def flow_names(hosts: Hosts, flows: int) -> list[str]:
    has_one_instance = len({sender.instance for sender in hosts.senders}) == 1
    names = [sender.name if has_one_instance else str(sender) for sender in hosts.senders]
    if flows == 1 and len(set(names)) == len(names):
        return names
    return [f"{name}#{number}"
            for number, name in enumerate((name for name in names for _ in range(flows)), 1)]


def print_line(cells: list[str]) -> None:
    print(" ".join(cell.rjust(max(len(title), LEAST_WIDTH)) for title, cell in zip(SHOWN, cells)),
          flush=True)


def print_row(row: Row) -> None:
    shown = {**row, "size": format_size(row["size"])}
    print_line(["-" if shown[key] is None else format(shown[key], style)
                for key, style in SHOWN.items()])


def prepare_hosts(stack: ExitStack, options: Options) -> Hosts:
    if options.to:
        hosts = find_hosts(stack, options.sources, options.to.strip())
    else:
        hosts = stack.enter_context(own_hosts(options.senders or 1))
    if options.bottleneck is not None:
        if hosts.receiver is None:
            raise Failure("--bottleneck needs --to to name an instance, not an address")
        set_bottleneck(stack, hosts.receiver, options.bottleneck)
    return hosts


def sweep(options: Options) -> None:
    runs: list[tuple[Row, list[Row]]] = []
    if options.plot != "none" and importlib.util.find_spec("matplotlib") is None:
        raise Failure("the plot needs matplotlib: install python3-matplotlib, or give --plot none")
    with ExitStack() as stack:
        files = [CsvFile(stack, f"{options.output}{ending}.csv") for ending in ("", "-time")]
        hosts = prepare_hosts(stack, options)
        names = flow_names(hosts, options.flows)
        has_bottleneck = bool(hosts.receiver and hosts.receiver.ask("/rdma/bottleneck")["enabled"])
        for point in (Point(dcqcn, qps, size) for dcqcn in options.dcqcn for qps in options.qps
                      for size in options.sizes):
            run = run_point(hosts, options, point)
            row, time_rows = run.row(names, hosts.receiver is not None), run.time_rows(names)
            if not runs:
                print_line(list(SHOWN))
            runs.append((row, time_rows))
            files[0].add([row])
            files[1].add(time_rows)
            print_row(row)
    written = [file.path for file in files]
    if options.plot != "none":
        from .plot import write_plot  # needs matplotlib

        written.append(f"{options.output}.{options.plot}")
        write_plot(written[-1], runs, has_bottleneck)
    print("wrote", ", ".join(written))


def main(version: str) -> int:
    options = parse_options(version)
    defer_signals()
    try:
        sweep(options)
    except (Failure, OSError) as failure:
        print(f"uroce-sweep: {failure}", file=sys.stderr)
        return 1
    except Interrupted as interruption:
        number = int(interruption.args[0])
        print(f"uroce-sweep: stopped by {signal.Signals(number).name}", file=sys.stderr)
        return 128 + number
    return 0
