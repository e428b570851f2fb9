# SPDX-License-Identifier: BSD-3-Clause
"""Measures uroce beside its baselines, interleaved, and says which targets it meets."""

import argparse
import itertools
import os
import sys
import time
from dataclasses import replace
from pathlib import Path

from harness import BUILD
from harness.release import IS_ARM64

from . import (cases, control, counting, footprint, hosts, network, paging, paired, plots, ports,
               report, rsockets, rxe, scaling, sharing, strict, targets, waiting, xrc)
from .paired import Comparison, Outcome
from .rounds import FAILURES, Result, Section
from .trial import CPUS, Case, Contenders

CASES = (cases.CASES + waiting.CASES + hosts.CASES + footprint.CASES + control.CASES + ports.CASES
         + sharing.CASES + strict.CASES + xrc.CASES + rsockets.CASES + scaling.CASES + rxe.CASES)
COMPARISONS = (control.COMPARISONS + scaling.COMPARISONS + counting.COMPARISONS
               + paging.COMPARISONS + network.COMPARISONS)


def has_any(name: str, texts: list[str]) -> bool:
    return any(text.lower() in name.lower() for text in texts)


def narrowed(case: Case, texts: list[str]) -> Case:
    """`case` with only the subjects that have one of `texts` in their name."""
    def kept(contenders: Contenders) -> Contenders:
        return {name: trials for name, trials in contenders.items() if has_any(name, texts)}

    # The baselines spin, and need a CPU for each end.
    return replace(case, subjects=kept(case.subjects),
                   baselines=kept(case.baselines) if len(CPUS) > 1 else {})


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="quickstart bench", description=__doc__)
    form = parser.add_mutually_exclusive_group()
    form.add_argument("--short", action="store_true",
                      help="the headline cases and the targets (the default)")
    form.add_argument("--full", action="store_true", help="every case")
    form.add_argument("--only", metavar="TEXT", action="append",
                      help="the cases with this in their name; may be repeated")
    parser.add_argument("--through", metavar="TEXT,...", default="",
                        help="only the contenders with one of these in their name")
    parser.add_argument("--list", action="store_true", help="name the cases, and run nothing")
    parser.add_argument("--runs", metavar="N", type=int, default=3,
                        help="runs of each measurement (%(default)s)")
    parser.add_argument("--json", metavar="FILE", type=Path, default=BUILD / "bench.json",
                        help="where the results go (%(default)s)")
    parser.add_argument("--plots", metavar="DIR", type=Path, default=BUILD,
                        help="where the plots go, as bench-*.svg (%(default)s)")
    arguments = parser.parse_args()

    def is_wanted(case: Case | Comparison) -> bool:
        if arguments.only:
            return has_any(case.name, arguments.only)
        return arguments.full or case.is_short

    chosen = (narrowed(case, arguments.through.split(",")) for case in filter(is_wanted, CASES))
    arguments.cases = [case for case in chosen if case.subjects]
    arguments.comparisons = list(filter(is_wanted, COMPARISONS))
    if not arguments.cases and not arguments.comparisons:
        parser.error("no case fits --only and --through: see --full --list")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    target = arguments.json
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        parser.error(f"can't write {target}")
    if not arguments.plots.is_dir() or not os.access(arguments.plots, os.W_OK):
        parser.error(f"can't write in {arguments.plots}")
    return arguments


def beside_baselines(chosen: list[Case], runs: int) -> list[Result]:
    results = []
    for name, some in itertools.groupby(chosen, lambda case: case.section):
        print(f"{name} ", end="", file=sys.stderr, flush=True)
        began = time.monotonic()
        measured = Section(list(some)).measure(runs)
        print(f" {time.monotonic() - began:.0f} s", file=sys.stderr)
        print(f"{report.table(measured)}\n", flush=True)
        results += measured
    return results


def beside_itself(comparisons: list[Comparison], runs: int) -> list[Outcome]:
    outcomes = []
    for comparison in comparisons:
        print(comparison.name, file=sys.stderr, flush=True)
        try:
            outcomes.append(paired.compare(comparison, runs))
        except FAILURES as error:
            print(f"FAILED {comparison.name}: {type(error).__name__}: {error}")
    if outcomes:
        print(f"{report.paired_table(outcomes)}\n")
    return outcomes


def main() -> None:
    arguments = parse_arguments()
    if arguments.list:
        print("\n".join(case.name for case in arguments.cases + arguments.comparisons))
        return
    if len(CPUS) == 1:
        print("Leaving out the baselines: they spin, and need a CPU for each end.")
    has_guest = os.geteuid() == 0 and not IS_ARM64
    if not has_guest and any(case.section == rxe.SECTION for case in arguments.cases):
        print("Leaving out rxe: its guest needs root on an x86-64 host.")
        arguments.cases = [case for case in arguments.cases if case.section != rxe.SECTION]
    results = beside_baselines(arguments.cases, arguments.runs)
    outcomes = beside_itself(arguments.comparisons, arguments.runs)
    verdicts = targets.judge(results, outcomes)
    if arguments.only or arguments.through:
        verdicts = [verdict for verdict in verdicts if verdict.verdict != targets.NOT_MEASURED]
    arguments.json.write_text(
        report.as_json({"results": results, "comparisons": outcomes, "targets": verdicts}))
    if verdicts:
        print(f"{report.target_table(verdicts)}\n")
    print(f"{report.LEGEND}\nEvery run is in {arguments.json}.")
    if not arguments.only:
        plots.draw(results, arguments.plots)
        print(f"The plots are {arguments.plots}/bench-*.svg.")
    if any(result.failures for result in results) or len(outcomes) < len(arguments.comparisons):
        sys.exit("Some measurements failed.")


if __name__ == "__main__":
    main()
