# SPDX-License-Identifier: BSD-3-Clause
"""Runs perftest between two processes on the local device."""

import math
from collections.abc import Callable

from harness import LocalDevice, Namespace

from .traffic import Traffic, count_for
from .trial import CPUS, TIMEOUT, Fixtures, Trial

PORT = 18515
RUN_SECONDS = 0.15
POST_LISTS = [16, 64]
ATTEMPTS = 3
# perftest counts this many requests for each completion. With several QPs, a count that is no
# multiple of CQ_MODERATION can end the run early, or never.
CQ_MODERATION = 100
PROGRAMS = {
    "pingpong": "ib_send_lat",
    "write_pingpong": "ib_write_lat",
    "send": "ib_send_bw",
    "write": "ib_write_bw",
    "read": "ib_read_bw",
    "fetch_add": "ib_atomic_bw -A FETCH_AND_ADD",
    "cmp_swap": "ib_atomic_bw -A CMP_AND_SWAP",
}


def may_lose_sends(traffic: Traffic) -> bool:
    """If so, the server could wait for ever for a count. So it runs for a second instead."""
    return traffic.op == "send" and traffic.type in ("uc", "ud")


def command(traffic: Traffic, count: int, post_list: int = 1) -> list[str]:
    """A perftest command that prints only the mean over the whole run."""
    step = CQ_MODERATION if traffic.qps > 1 else post_list
    each = max(5, count // traffic.qps // step) * step
    words = f"{PROGRAMS[traffic.op]} -F -c {traffic.type.upper()} -m {traffic.mtu}"
    words += " -D 1 -f 0" if may_lose_sends(traffic) else f" -n {each}"
    if "atomic" not in words:
        words += f" -s {traffic.size}"
    if traffic.is_pingpong:
        return f"{words} --output=latency".split()
    if post_list > 1:
        words += f" -l {post_list}"
    return f"{words} -q {traffic.qps} -t {traffic.depth} -N --output=message_rate".split()


def cost_from(traffic: Traffic, run: Callable[[], str]) -> float:
    """Tries `run` again if perftest prints 0 or inf, as it does after a disturbed calibration."""
    for _ in range(ATTEMPTS):
        figure = float(run().split()[-1])
        if 0 < figure < math.inf:
            return figure / 1e6 if traffic.is_pingpong else 1e-6 / figure
    raise RuntimeError("perftest could not calibrate its clock")


def measure(fixtures: Fixtures, traffic: Traffic, post_list: int,
            options: tuple[str, ...] = ()) -> float:
    message_ns = 2000 if traffic.is_pingpong else 100 + 1000 / traffic.depth
    words = command(traffic, count_for(RUN_SECONDS, traffic.size, message_ns, 8), post_list)

    def run() -> str:
        with LocalDevice(fixtures.shared(Namespace).enter, options=options) as device:
            server = device.serve("taskset", "-c", CPUS[-1], *words, port=PORT)
            client = device.start("taskset", "-c", CPUS[0], *words, device.address)
            sent, received = client.wait(timeout=TIMEOUT), server.wait()
            return received if may_lose_sends(traffic) else sent

    return cost_from(traffic, run)


def trials(traffic: Traffic) -> list[Trial]:
    return [Trial(measure, (traffic, 1))]


def post_list_trials(traffic: Traffic) -> list[Trial]:
    return [Trial(measure, (traffic, length), f"-l {length}") for length in POST_LISTS]
