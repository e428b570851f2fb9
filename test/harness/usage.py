# SPDX-License-Identifier: BSD-3-Clause
"""What a process has taken from the system."""

import os
import re
from pathlib import Path


def memory(pid: int, field: str = "VmRSS") -> int:
    """In bytes. `field` is one of /proc/PID/status."""
    [kib] = re.findall(rf"(?m)^{field}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(kib) << 10


def descriptors(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))


def threads(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/task"))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def is_sanitized(pid: int) -> bool:
    """AddressSanitizer keeps what is freed, and maps terabytes, so its memory says nothing."""
    return memory(pid, "VmSize") > 1 << 43
