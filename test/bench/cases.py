# SPDX-License-Identifier: BSD-3-Clause
"""The traffic that runs beside UCX and the limit."""

from . import flows, limit, perftest, ucx
from .traffic import Traffic
from .trial import KIB, MIB, Case, Contenders

HEADLINE = [
    Traffic("pingpong"),
    Traffic("write"),
    Traffic("write", 64 * KIB),
    Traffic("send", 64 * KIB),
    Traffic("read", 64 * KIB),
    Traffic("write", MIB),
]


def baselines(traffic: Traffic) -> Contenders:
    return {"limit": limit.trials(traffic), "UCX/TCP": ucx.trials("tcp", traffic)}


def headline(traffic: Traffic) -> Case:
    subjects = {"ring": flows.trials("ring", traffic), "perftest": perftest.trials(traffic)}
    if traffic == Traffic("write"):
        subjects["perftest, lists"] = perftest.post_list_trials(traffic)
    return Case("headline", traffic.label, traffic.metric, subjects,
                {**baselines(traffic), "UCX/shm": ucx.trials("shm", traffic)}, is_short=True)


CASES = [*map(headline, HEADLINE)]
