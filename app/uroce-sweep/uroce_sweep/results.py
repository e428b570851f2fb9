# SPDX-License-Identifier: BSD-3-Clause
"""What a run has measured, and its rows in the CSV files."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

Report = dict[str, Any]  # the reply of /rdma/flow/info
Row = dict[str, Any]  # None is a value that is not known
PERCENTILES = ["p50", "p90", "p99", "p999"]


@dataclass(frozen=True)
class Point:
    dcqcn: bool | None
    qps: int
    size: int


@dataclass
class Sample:
    seconds: float
    bytes: list[int]  # of each flow so far
    counters: Counter[str]  # the receiver's; empty if only its address is known


def fairness(rates: Sequence[float]) -> float | None:
    """Jain's index: 1 if all rates are equal, and 1/N if one of N flows has everything."""
    squares = sum(rate * rate for rate in rates)
    return round(sum(rates) ** 2 / (len(rates) * squares), 4) if squares else None


def per_second(amount: float, seconds: float) -> float:
    return float(f"{amount / seconds:.6g}") if seconds else 0.0


def gbps(byte_count: float, seconds: float) -> float:
    return per_second(byte_count * 8 / 1e9, seconds)


def flow_columns(names: list[str], rates: list[float]) -> Row:
    return {f"gbps_{name}": rate for name, rate in zip(names, rates)}


@dataclass
class Run:
    point: Point
    reports: list[Report] = field(default_factory=list)
    counters: Counter[str] = field(default_factory=Counter)  # increases, over all devices
    intervals: list[tuple[Sample, Sample]] = field(default_factory=list)

    def seconds(self) -> float:
        return int(max(report["elapsed_ns"] for report in self.reports)) / 1e9

    def settings(self) -> Row:
        return {"op": self.reports[0]["op"], "type": self.reports[0]["type"],
                "dcqcn": {None: None, True: "on", False: "off"}[self.point.dcqcn],
                "size": self.reports[0]["size"], "qps": self.point.qps}

    def row(self, names: list[str], knows_receiver: bool) -> Row:
        """Rates count only what has arrived, over the time of the longest flow."""
        seconds = self.seconds()
        totals = {key: sum(report[key] for report in self.reports)
                  for key in ("messages", "received", "lost")}
        arrived = [report["received"] * report["size"] for report in self.reports]
        return {
            **self.settings(), "flows": len(self.reports), "seconds": round(seconds, 6), **totals,
            "total_gbps": gbps(sum(arrived), seconds),
            "messages_per_s": per_second(totals["received"], seconds),
            "fairness": fairness([report["received"] for report in self.reports]),
            **{f"lat_{name}_ns": max(report[f"lat_{name}_ns"] for report in self.reports)
               for name in PERCENTILES},
            **{name: self.counters[name] if knows_receiver else None
               for name in ("marks", "drops")},
            **{name: self.counters[name] for name in ("cnps", "resent")},
            **flow_columns(names, [gbps(each, seconds) for each in arrived])}

    def time_rows(self, names: list[str]) -> list[Row]:
        return [self.time_row(names, *interval) for interval in self.intervals]

    def time_row(self, names: list[str], before: Sample, after: Sample) -> Row:
        seconds = after.seconds - before.seconds
        sent = [new - old for old, new in zip(before.bytes, after.bytes)]
        increases = after.counters - before.counters
        return {
            **self.settings(), "time": round(after.seconds, 6),
            "total_gbps": gbps(sum(sent), seconds), "fairness": fairness(sent),
            "queue_bytes": after.counters.get("queue_bytes"),
            **{f"{name}_per_s": per_second(increases[name], seconds) if after.counters else None
               for name in ("marks", "drops")},
            **flow_columns(names, [gbps(each, seconds) for each in sent])}
