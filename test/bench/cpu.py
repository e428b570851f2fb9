# SPDX-License-Identifier: BSD-3-Clause
"""The CPU time of other processes, to the nanosecond."""

import time
from pathlib import Path

LCORE_NAMES = ("rte-worker", "dpdk-worker")


def process_seconds(pid: int) -> float:
    """With the threads that have ended. The clock is the one that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def other_threads_seconds(pid: int) -> float:
    """That of a uroce's threads that are no lcores."""
    lcores = [task for task in Path(f"/proc/{pid}/task").iterdir()
              if task.name == str(pid) or (task / "comm").read_text().startswith(LCORE_NAMES)]
    return process_seconds(pid) - sum(
        int((task / "schedstat").read_text().split()[0]) for task in lcores) / 1e9
