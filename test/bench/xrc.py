# SPDX-License-Identifier: BSD-3-Clause
"""perftest over XRC, beside itself over RC."""

from dataclasses import replace

from . import perftest
from .traffic import Traffic
from .trial import KIB, Case

TRAFFIC = [*(Traffic(op) for op in ("write", "send", "read", "pingpong", "write_pingpong")),
           Traffic("fetch_add", 8), *(Traffic(op, 64 * KIB) for op in ("write", "send", "read"))]

CASES = [Case("XRC", traffic.label, traffic.metric,
              {"XRC": perftest.trials(replace(traffic, type="xrc"))},
              {"RC": perftest.trials(traffic)}, is_short=True)
         for traffic in TRAFFIC]
