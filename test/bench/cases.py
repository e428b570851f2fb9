# SPDX-License-Identifier: BSD-3-Clause
"""The traffic that runs beside UCX and the limit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

from . import flows, limit, own_verbs, perftest, ucx
from .traffic import Traffic, size_label
from .trial import KIB, MIB, Case, Contenders, gigabits

HEADLINE = [
    Traffic("pingpong"),
    Traffic("write"),
    Traffic("write", 64 * KIB),
    Traffic("send", 64 * KIB),
    Traffic("read", 64 * KIB),
    Traffic("write", MIB),
]
SMALL = Traffic("write")
LARGE = Traffic("write", 64 * KIB)
WRITE_SIZES = [1, 61, 256, 1000, 4 * KIB, 4 * KIB + 1, 16 * KIB, 64 * KIB, 256 * KIB - 1, MIB,
               8 * MIB]
OTHER_SIZES = [1, 1000, 4 * KIB + 1, 64 * KIB, 8 * MIB]
OPERATIONS = [
    *(Traffic(op) for op in ("send", "read")),
    *(Traffic(op, 8) for op in ("fetch_add", "cmp_swap")),
    *(Traffic(op, type="uc") for op in ("write", "send", "pingpong")),
    *(Traffic(op, 64 * KIB, "uc") for op in ("write", "send")),
    *(Traffic(op, type="ud") for op in ("send", "pingpong")),
    Traffic("send", 4 * KIB, "ud"),
]

Paths = Callable[[Traffic], Contenders]


def every_path(traffic: Traffic) -> Contenders:
    return {**{port: flows.trials(port, traffic) for port in ("ring", "memif", "af_packet")},
            "perftest": perftest.trials(traffic)}


def ring_only(traffic: Traffic) -> Contenders:
    return {"ring": flows.trials("ring", traffic)}


def own_program(traffic: Traffic) -> Contenders:
    return {"verbs": own_verbs.trials(traffic)}


def baselines(traffic: Traffic) -> Contenders:
    return {"limit": limit.trials(traffic), "UCX/TCP": ucx.trials("tcp", traffic)}


def headline(traffic: Traffic) -> Case:
    subjects = {"ring": flows.trials("ring", traffic), "perftest": perftest.trials(traffic)}
    if traffic == SMALL:
        subjects["perftest, lists"] = perftest.post_list_trials(traffic)
    return Case("headline", traffic.label, traffic.metric, subjects,
                {**baselines(traffic), "UCX/shm": ucx.trials("shm", traffic)}, is_short=True)


def point(section: str, label: str, traffic: Traffic, paths: Paths = every_path) -> Case:
    return Case(f"sweep, {section}", label, traffic.metric, paths(traffic), baselines(traffic))


def axis(
    name: str, base: Traffic, field: str, values: list[int], paths: Paths = every_path
) -> Iterator[Case]:
    for value in values:
        change: dict[str, Any] = {field: value}
        traffic = replace(base, **change)
        yield replace(point(f"{base.label} by {name}", str(value), traffic, paths), x=value)


def sizes(op: str, values: list[int]) -> Iterator[Case]:
    for size in values:
        case = point(f"{op} by size", size_label(size), Traffic(op, size))
        yield replace(case, x=size, metric=case.metric if op == "pingpong" else gigabits(size))


CASES = [
    *map(headline, HEADLINE),
    *(point("operations", traffic.label, traffic) for traffic in OPERATIONS),
    *sizes("write", WRITE_SIZES),
    *(case for op in ("send", "read", "pingpong") for case in sizes(op, OTHER_SIZES)),
    *(point("MTU 1024", traffic.label, traffic)
      for traffic in (Traffic(op, 64 * KIB, mtu=1024) for op in ("write", "send", "read"))),
    *axis("QPs", SMALL, "qps", [1, 10, 100, 1000, 10_000]),
    *axis("depth", SMALL, "depth", [1, 4, 16, 128, 1024]),
    *axis("regions", SMALL, "regions", [1, 100, 10_000, 100_000], own_program),
    *axis("SGEs", Traffic("write", 4 * KIB), "sges", [1, 2, 4, 16], own_program),
    *(point("alignment", f"{base.label} at +{offset}", replace(base, offset=offset), own_program)
      for base in (SMALL, LARGE) for offset in (0, 1, 4 * KIB - 3)),
    *(point("one lcore", base.label, replace(base, lcores=1), ring_only)
      for base in (SMALL, LARGE)),
]
