# SPDX-License-Identifier: BSD-3-Clause
"""The memory, descriptors, threads and CPU time that a process uses."""

import os
import re
from pathlib import Path


def memory(pid: int, field: str = "VmRSS") -> int:
    """A field of /proc/PID/status, in bytes."""
    [kib] = re.findall(rf"(?m)^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(kib) << 10


def mapped(pid: int, name: str, field: str = "Size") -> int:
    """A field of /proc/PID/smaps in bytes, over the writable mappings whose name ends in `name`."""
    pattern = rf"(?m)^\w+-\w+ rw.*{re.escape(name)}\n(?:.*\n)*?{field}: +(\d+) kB"
    found = re.findall(pattern, Path(f"/proc/{pid}/smaps").read_text())
    assert found, f"process {pid} has no mapping {name}"
    return sum(map(int, found)) << 10


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def threads(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/task"))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_asleep(pid: int) -> bool:
    """Whether every thread of the process waits in a system call."""
    return all("State:\tS" in status.read_text()
               for status in Path(f"/proc/{pid}/task").glob("*/status"))
