# SPDX-License-Identifier: BSD-3-Clause
"""Runs the programs of a sanitized build, and collects the sanitizers' reports."""

import json
import re
import subprocess
from functools import cache
from pathlib import Path

from .paths import BUILD, SOURCE

REPORT = re.compile(r"ERROR: \w+Sanitizer|WARNING: ThreadSanitizer|runtime error")
# The programs that use verbs. libasan is preloaded into these, and not into shells and tools.
TAKES_PRELOADED_ASAN = re.compile(
    r"^(ibv?_|rping|rdma_|ucmatose|udaddy|cmtime|fi_|ucx_|qperf|fio|mpirun)|/rdma_core/runner|"
    r"\b(rstream|riostream|rcopy|udpong)\b")


@cache
def built_with(sanitizer: str) -> bool:
    options = json.loads((BUILD / "meson-info" / "intro-buildoptions.json").read_text())
    return any(option["name"] == "b_sanitize" and sanitizer in option["value"]
               for option in options)


def is_sanitized() -> bool:
    """Whether a sanitizer has replaced malloc. A process's use of memory then says nothing."""
    return built_with("address") or built_with("thread")


def slowdown() -> int:
    """The factor by which a test that only repeats itself may cut its count in this build."""
    if built_with("thread"):
        return 100
    return 10 if built_with("address") else 1


def settings(reports: Path) -> dict[str, str]:
    """The sanitizers' options. Reports go to files, so that a background process's are seen too."""
    common = f"log_path={reports}/report:exitcode=86"
    # With use_sigaltstack, ASan would trip over the poisoned stack of a cancelled thread.
    return {"ASAN_OPTIONS": f"{common}:use_sigaltstack=0",
            "LSAN_OPTIONS": f"suppressions={SOURCE}/devtools/lsan-suppressions"
                            ":print_suppressions=0",
            "UBSAN_OPTIONS": f"{common}:halt_on_error=1:print_stacktrace=1",
            "TSAN_OPTIONS": f"{common}:suppressions={SOURCE}/devtools/tsan/suppressions"}


@cache
def asan_runtime() -> str:
    return subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip()


def for_foreign_program(command: str) -> dict[str, str]:
    """The environment of a program that we did not build, in a build with AddressSanitizer.

    libasan checks our library's heap only if it is loaded first. The program's leaks are ignored.
    """
    if not built_with("address"):
        return {}
    return {"LSAN_OPTIONS": "detect_leaks=0",
            **({"LD_PRELOAD": asan_runtime()} if TAKES_PRELOADED_ASAN.search(command) else {})}


def collect_reports(reports: Path) -> list[str]:
    """Returns the reports in the directory `reports`, and deletes all files there."""
    texts = []
    for path in reports.iterdir():
        texts.append(path.read_text(errors="replace"))
        path.unlink()
    return [text for text in texts if REPORT.search(text)]
