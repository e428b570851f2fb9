# SPDX-License-Identifier: BSD-3-Clause
"""The benchmark's arithmetic, on made-up runs."""

import pytest

from bench import targets
from bench.__main__ import CASES, COMPARISONS
from bench.paired import Outcome
from bench.rounds import Run, figure, ratio, summarise

NEAR, FAR = [1, 1], [3, 3]


def runs(*costs_and_placements):
    return [Run(cost, time, placements)
            for time, (cost, placements) in enumerate(costs_and_placements)]


def verdicts(cost_of, cases=CASES):
    """The verdicts by target, subject and wanted figure, for the costs that `cost_of` gives."""
    results = [summarise(case, {name: {"": runs((cost_of(case, name), NEAR))}
                                for name in {**case.subjects, **case.baselines}}, [])
               for case in cases]
    outcomes = [Outcome(comparison.name, "", 1, [1, 1], [1]) for comparison in COMPARISONS]
    return {(verdict.target.strip(), verdict.through, verdict.wanted): verdict.verdict
            for verdict in targets.judge(results, outcomes)}


def test_a_run_is_compared_with_one_of_its_placement():
    ours = figure(CASES[0], {"": runs((2, NEAR), (6, FAR), (2, NEAR))})
    theirs = figure(CASES[0], {"": runs((3, FAR), (1, NEAR), (3, FAR))})
    assert ratio(ours, theirs).ratios == [0.5, 0.5, 0.5]
    assert str(ratio(ours, theirs)) == "0.50"


def test_a_ratio_with_no_like_pair_is_marked():
    ours = figure(CASES[0], {"": runs((2, [1, 3]))})
    assert str(ratio(ours, figure(CASES[0], {"": runs((4, NEAR))}))) == "~2.00"


def test_the_strongest_variant_of_a_baseline_counts():
    ours = figure(CASES[0], {"": runs((2, NEAR))})
    theirs = figure(CASES[0], {"slow": runs((8, NEAR)), "fast": runs((1, NEAR))})
    assert (ratio(ours, theirs).variant, ratio(ours, theirs).median) == ("fast", 0.5)


def test_the_short_form_measures_every_target_but_the_sweeps():
    judged = verdicts(lambda case, name: 1, [case for case in CASES if case.is_short])
    assert [row[0] for row, verdict in judged.items() if verdict == targets.NOT_MEASURED] == \
        ["sweep: points behind UCX over TCP", "sweep: cliffs"]


@pytest.mark.parametrize("ours, limit, verdict",
                         [(1, 1, "met"), (4, 1, "NOT MET"), (4, 3.5, "beyond the limit")])
def test_ucx_counts_only_within_the_limit(ours, limit, verdict):
    judged = verdicts(lambda case, name: {"UCX/TCP": 6, "limit": limit}.get(name, ours))
    assert judged["headline: 1 MiB write", "ring", "2 x UCX/TCP"] == verdict


def test_a_slow_point_of_the_sweep_is_named():
    slow = "sweep, 64 B write by QPs: 1000"
    judged = verdicts(lambda case, name: 3 if (case.name, name) == (slow, "memif") else 1)
    assert [row for row, verdict in judged.items() if row[0].startswith("sweep,")] == \
        [(slow, "memif", "1 x UCX/TCP"), (slow, "memif", "0.5 x the point before")]
