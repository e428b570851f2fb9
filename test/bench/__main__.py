# SPDX-License-Identifier: BSD-3-Clause
"""Measures uroce beside UCX over TCP and beside the limit of a packet path, interleaved."""

import argparse
import os
import sys
from pathlib import Path

from harness import BUILD

from . import counting, limit, network, paging, pair, paired, report, ucx
from .cases import CASES, Case
from .trial import CPUS, Contender, Trial

BASELINES: dict[str, Contender] = {"UCX/TCP": ucx.trials, "limit": limit.trials}
COMPARISONS = counting.COMPARISONS + paging.COMPARISONS + network.COMPARISONS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="quickstart bench", description=__doc__)
    parser.add_argument("--runs", metavar="N", type=int, default=5,
                        help="runs of each measurement (%(default)s)")
    parser.add_argument("--json", metavar="FILE", type=Path, default=BUILD / "bench.json",
                        help="where the results go (%(default)s)")
    parser.add_argument("--only", metavar="TEXT", default="",
                        help="only the cases with this in their name")
    arguments = parser.parse_args()
    arguments.cases = [case for case in CASES if arguments.only.lower() in case.name.lower()]
    arguments.comparisons = [comparison for comparison in COMPARISONS
                             if arguments.only.lower() in comparison.name.lower()]
    if not arguments.cases and not arguments.comparisons:
        parser.error(f"no case has {arguments.only!r} in its name")
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    target = arguments.json
    if target.is_dir() or not os.access(target if target.exists() else target.parent, os.W_OK):
        parser.error(f"can't write {target}")
    return arguments


def measure(trials: list[Trial], runs: int) -> dict[Trial, list[float]]:
    """Runs every trial once in each round, so that all meet the same moods of the machine."""
    costs: dict[Trial, list[float]] = {trial: [] for trial in trials}
    for run in range(runs):
        print(f"run {run + 1} of {runs} ", end="", file=sys.stderr, flush=True)
        for trial, samples in costs.items():
            samples.append(trial.measure(*trial.arguments))
            print(".", end="", file=sys.stderr, flush=True)
        print(file=sys.stderr)
    return costs


def beside_baselines(cases: list[Case], runs: int) -> list[report.Result]:
    contenders: dict[str, Contender] = {report.SUBJECT: pair.trials}
    if len(CPUS) > 1:
        contenders.update(BASELINES)
    else:
        print("Leaving out the baselines: they spin, and need a CPU for each end.")

    plan = {case: {name: trials(case) for name, trials in contenders.items()} for case in cases}
    costs = measure([trial for row in plan.values() for some in row.values() for trial in some],
                    runs)
    results = [report.summarise(case, row, costs) for case, row in plan.items()]
    print(f"\n{report.table(results, list(contenders))}")
    return results


def beside_itself(comparisons: list[paired.Comparison], runs: int) -> list[paired.Outcome]:
    outcomes = []
    for comparison in comparisons:
        print(f"comparing {comparison.name}", file=sys.stderr, flush=True)
        outcomes.append(paired.compare(comparison, runs))
    print(f"\n{report.paired_table(outcomes)}")
    return outcomes


def main() -> None:
    arguments = parse_arguments()
    results = beside_baselines(arguments.cases, arguments.runs) if arguments.cases else []
    outcomes = beside_itself(arguments.comparisons, arguments.runs) if arguments.comparisons else []
    arguments.json.write_text(report.as_json(results, outcomes, arguments.runs))
    print(f"Every run is in {arguments.json}.")


if __name__ == "__main__":
    main()
