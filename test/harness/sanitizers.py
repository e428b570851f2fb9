# SPDX-License-Identifier: BSD-3-Clause
"""Running the programs of a build that has a sanitizer, and noticing what it reports."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

from .paths import BUILD, SOURCE

REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|runtime error")
# With it and our library, a program that uses gettext hangs: the runtime then starts within the
# constructor of libgpg-error, which libpcap brings.
BEARS_THE_RUNTIME = re.compile(
    r"^(ibv?_|rping|rdma_|ucmatose|udaddy|cmtime|fi_|ucx_|qperf|fio|mpirun)|/rdma_core/runner")


@cache
def built_with(sanitizer: str) -> bool:
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return any(option["name"] == "b_sanitize" and sanitizer in option["value"]
               for option in options)


def slowdown() -> int:
    """By how much a test that only repeats itself may cut its count."""
    return 100 if built_with("thread") else 10 if built_with("address") else 1


def settings(reports: Path) -> dict[str, str]:
    """Reports go to files, so that none is missed for coming from a process that nobody awaits."""
    common = f"log_path={reports}/report:exitcode=86"
    # A cancelled thread leaves its stack poisoned, and removing its signal stack trips over that.
    return {"ASAN_OPTIONS": f"{common}:use_sigaltstack=0",
            "UBSAN_OPTIONS": f"{common}:halt_on_error=1:print_stacktrace=1",
            "TSAN_OPTIONS": f"{common}:suppressions={SOURCE}/devtools/tsan/suppressions"}


def for_foreign_program(command: str) -> dict[str, str]:
    """Our library's heap is checked only if the runtime comes first. Their leaks are their own."""
    if not built_with("address"):
        return {}
    runtime = subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()
    return {"LSAN_OPTIONS": "detect_leaks=0",
            **({"LD_PRELOAD": runtime} if BEARS_THE_RUNTIME.search(command) else {})}


def take_reports(reports: Path) -> list[str]:
    texts = []
    for path in reports.iterdir():
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    return [text for text in texts if REPORT.search(text)]
