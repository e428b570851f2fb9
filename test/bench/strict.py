# SPDX-License-Identifier: BSD-3-Clause
"""perftest under `uroce-run --strict`, beside itself without."""

from . import perftest
from .traffic import Traffic
from .trial import KIB, MIB, Case, Trial

# ib_send_bw leaks a CQ.
STRICT = ("--strict=-leak",)

CASES = [Case("strict", traffic.label, traffic.metric,
              {"strict": [Trial(perftest.measure, (traffic, 1, STRICT))]},
              {"default": perftest.trials(traffic)}, is_short=traffic == Traffic("write"))
         for traffic in [*(Traffic(op) for op in ("write", "send", "read", "pingpong")),
                         Traffic("send", 3000), Traffic("write", 64 * KIB), Traffic("write", MIB)]]
