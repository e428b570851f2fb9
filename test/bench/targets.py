# SPDX-License-Identifier: BSD-3-Clause
"""The speeds that uroce aims for, and whether a run met them."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

from . import xrc
from .paired import Outcome
from .rounds import Result
from .trial import number

NOT_MEASURED = "not measured"
UCX = "UCX/TCP"
# A case, and the least ratios to UCX over TCP and to the limit.
HEADLINE = [
    ("64 B pingpong", 8, 1 / 2.5),
    ("64 B write", 40, 0.5),
    *((f"64 KiB {op}", 3, 0.8) for op in ("write", "send", "read")),
    ("1 MiB write", 2, 0.8),
]
# A case, a subject, a baseline, and the least ratio.
RATIOS = [
    ("headline: 64 B pingpong", "perftest", UCX, 4),
    ("headline: 64 B write", "perftest", UCX, 20),
    ("headline: 64 KiB write", "perftest", UCX, 2),
    ("emulated: 64 B write", "perftest", "rxe", 5),
    ("emulated: 64 KiB write", "perftest", "rxe", 2),
    ("emulated: 64 B pingpong", "perftest", "rxe", 2),
    *((f"frames: {kind}, {size} write", kind, "bare port", 0.8)
      for kind in ("memif", "af_packet") for size in ("64 B", "64 KiB")),
    *((f"shared port: {kind}, 64 KiB {op}", "perftest", "flow", 0.7)
      for kind in ("memif", "af_packet") for op in ("write", "send", "read")),
    *((f"XRC: {traffic.label}", "XRC", "RC", 0.9) for traffic in xrc.TRAFFIC),
    *((f"rsockets: {size}", "rstream", "TCP", 2) for size in ("4 KiB", "64 KiB", "1 MiB")),
    ("strict: 64 B write", "strict", "default", 0.5),
    ("scaling: 10,000 busy QPs, perftest", "perftest", "one QP", 0.5),
    *((f"waiting: 8 B, {machine}", way, "TCP", least) for machine, way, least in [
        ("idle", "memory", 8), ("busy", "memory", 2), ("idle", "memory, frames", 3),
        ("idle", "events", 1.2), ("five pairs", "events", 1), ("busy", "events", 1),
        ("idle", "CQ", 40), ("five pairs", "CQ", 3), ("busy", "CQ", 2),
        ("idle", "reads", 8), ("busy", "reads", 2)]),
    ("waiting: ib_write_lat", "perftest", UCX, 2),
    ("crowds: 32 processes, all to all, 64 KiB", "verbs", "TCP", 2),
    *((f"crowds: two threads, {size}", "verbs", "one thread", 1.7) for size in ("64 B", "64 KiB")),
    *((f"hosts: {case}", "perftest", baseline, least)
      for case, over_ucx in [("8 B pingpong", 1.3), ("64 B write", 20), ("64 KiB write", 2),
                             ("64 KiB write, MTU 1500", 2)]
      for baseline, least in [(UCX, over_ucx), ("limit", 0.7)]),
    *((f"hosts: 64 KiB {op}, 1% loss", "perftest", "no loss", 0.9) for op in ("write", "read")),
]
# A comparison, and the least speed.
SPEEDS = [
    *((f"control: malloc and free of {size}, beside 10,000 regions", 0.9)
      for size in ("64 B", "1 MiB")),
    ("scaling: 10,000 busy QPs, ring", 0.5),
    *((f"scaling: 10,000 idle QPs, {through}", 0.98) for through in ("ring", "verbs")),
    *((f"scaling: two lcores, {size} write", 1.8) for size in ("64 B", "64 KiB")),
]
# A case, a subject, and a bound in the case's unit.
FIGURES = [
    ("footprint: start and end", "uroce-run ibv_devices", "under", 300),
    ("footprint: idle CPU", "verbs", "under", 1),
    ("footprint: idle added memory", "verbs", "under", 32),
    *(("control: an idle QP's memory", through, "under", 1024) for through in ("C API", "verbs")),
    ("control: register 4 KiB", "verbs", "under", 20),
    ("control: register 1 GiB", "verbs", "under", 1000),
    ("control: rdma_cm connections, 32 at a time", "verbs", "at least", 20),
    ("crowds: eight threads on one CQ, slowest over fastest", "verbs", "at least", 50),
    ("hosts: eight senders, use of the port", "perftest", "at least", 90),
    ("hosts: eight senders, resent", "perftest", "under", 5),
]
# A cliff: from one point of an axis to the next, the ratio to the limit falls below this factor.
CLIFF = 0.5


@dataclass
class Verdict:
    target: str
    through: str
    wanted: str
    measured: str = ""
    verdict: str = NOT_MEASURED

    def given(self, measured: str, is_met: bool) -> "Verdict":
        self.measured, self.verdict = measured, "met" if is_met else "NOT MET"
        return self


def of_ratio(
    result: Result | None, case: str, subject: str, baseline: str, least: float
) -> Verdict:
    verdict = Verdict(case, subject, f"{least:g} x {baseline}")
    if result and (ratio := result.ratios.get(subject, {}).get(baseline)):
        verdict.given(str(ratio), ratio.median >= least)
    return verdict


def of_headline(results: dict[str, Result]) -> Iterator[Verdict]:
    for (label, to_ucx, to_limit), path in itertools.product(HEADLINE, ["ring", "perftest"]):
        case = f"headline: {label}"
        result = results.get(case)
        ratios = result.ratios if result else {}
        # perftest may post lists.
        _, subject = max(((found["limit"].median, name) for name, found in ratios.items()
                          if name.startswith(path) and "limit" in found), default=(0, path))
        first = of_ratio(result, case, subject, UCX, to_ucx)
        second = of_ratio(result, case, subject, "limit", to_limit)
        if first.verdict == "NOT MET" and second.measured and \
                ratios[subject][UCX].median / ratios[subject]["limit"].median < to_ucx:
            first.verdict = "beyond the limit"
        yield from (first, second)


def of_figures(results: dict[str, Result]) -> Iterator[Verdict]:
    for case, subject, side, bound in FIGURES:
        verdict = Verdict(case, subject, f"{side} {bound}")
        if case in results and (figure := results[case].figures.get(subject)):
            verdict.wanted += f" {results[case].unit}"
            verdict.given(number(figure.median), (figure.median < bound) == (side == "under"))
        yield verdict


def of_speeds(outcomes: list[Outcome]) -> Iterator[Verdict]:
    speeds = {outcome.case: outcome.median for outcome in outcomes}
    for case, least in SPEEDS:
        verdict = Verdict(case, "", f"{least:.0%}")
        if case in speeds:
            verdict.given(f"{speeds[case]:.1%}", speeds[case] >= least)
        yield verdict


def of_cores(result: Result | None) -> Iterator[Verdict]:
    for gigabits, end in itertools.product([100, 400], ["requester", "responder"]):
        verdict = Verdict(f"cycles: cores for {gigabits} Gb/s, with no NIC", end, "a figure")
        if result and end in result.figures:
            verdict.measured = number(result.figures[end].median * gigabits / 100)
            verdict.verdict = "measured"
        yield verdict


def none_of(target: str, looked_at: int, found: list[Verdict]) -> Iterator[Verdict]:
    verdict = Verdict(target, "", "none")
    yield verdict.given(f"{len(found)} of {looked_at}", not found) if looked_at else verdict
    yield from found


def of_sweep(sweep: list[Result]) -> Iterator[Verdict]:
    """The verdicts on the sweep. The kernel bounds af_packet, so that port may be behind UCX."""
    points = [of_ratio(result, f"  {result.case}", subject, UCX, 1) for result in sweep
              for subject, ratios in result.ratios.items()
              if subject != "af_packet" and UCX in ratios]
    yield from none_of("sweep: points behind UCX over TCP", len(points),
                       [point for point in points if point.verdict != "met"])

    steps = []
    for earlier, later in itertools.pairwise(sweep):
        for subject, ratios in later.ratios.items():
            before = earlier.ratios.get(subject, {}).get("limit")
            if later.x and earlier.section == later.section and before and "limit" in ratios:
                kept = ratios["limit"].median / before.median
                steps.append(Verdict(f"  {later.case}", subject, f"{CLIFF} x the point before")
                             .given(number(kept), kept >= CLIFF))
    yield from none_of("sweep: cliffs", len(steps),
                       [step for step in steps if step.verdict != "met"])


def judge(results: list[Result], outcomes: list[Outcome]) -> list[Verdict]:
    by_name = {result.case: result for result in results}
    return [*of_headline(by_name),
            *(of_ratio(by_name.get(row[0]), *row) for row in RATIOS),
            *of_speeds(outcomes),
            *of_figures(by_name),
            *of_cores(by_name.get("cycles: 100 Gb/s at MTU 4096")),
            *of_sweep([result for result in results if result.section.startswith("sweep")])]
