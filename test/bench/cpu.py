# SPDX-License-Identifier: BSD-3-Clause
"""The CPU time of other processes, to the nanosecond."""

import time
from pathlib import Path

LCORE_NAMES = ("rte-worker", "dpdk-worker")


def process_seconds(pid: int) -> float:
    """The CPU time of all threads, ended ones too. The clock id is clock_getcpuclockid()'s."""
    return time.clock_gettime(~pid << 3 | 2)


def other_threads_seconds(pid: int) -> float:
    """The CPU time of a uroce's threads that are not lcores."""
    lcores = [task for task in Path(f"/proc/{pid}/task").iterdir()
              if task.name == str(pid) or (task / "comm").read_text().startswith(LCORE_NAMES)]
    return process_seconds(pid) - sum(
        int((task / "schedstat").read_text().split()[0]) for task in lcores) / 1e9
