# SPDX-License-Identifier: BSD-3-Clause
"""Renews the list of the tests that pass on rxe. As root, in test/: python3 -m verbs.rdma_core"""

import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from interop.guest import KERNELS, Guest, booted_guest, output_of

from . import PASSED_ON_RXE, PYTHON, RUNNER, Outcome, outcomes_in, unpack, version

# Some tests hang the guest's kernel.
SILENT_SECONDS = 150


def run_until_silent(guest: Guest, directory: str, last: str) -> tuple[dict[str, Outcome], bool]:
    """The outcomes of the tests after `last`, and whether the runner reached the end."""
    log = Path(directory, "log")
    command = [*guest.inside, PYTHON, guest.share(RUNNER), directory, "rxe0", last]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as runner:
        while runner.poll() is None and time.time() - log.stat().st_mtime < SILENT_SECONDS:
            time.sleep(1)
        runner.terminate()
    outcomes = outcomes_in(log.read_text())
    assert outcomes or runner.returncode == 0, f"no test started:\n{log.read_text()}"
    return outcomes, runner.returncode == 0


def run_on(kernel: str, directory: str) -> tuple[str, dict[str, Outcome]]:
    """The kernel's version and the outcomes. After a hang, a new guest runs the remaining tests."""
    outcomes: dict[str, Outcome] = {}
    is_done = False
    while not is_done:
        with booted_guest(kernel) as guest:
            release = output_of(*guest.inside, "uname", "-rv").strip()
            more, is_done = run_until_silent(guest, directory, next(reversed(outcomes), ""))
        outcomes |= more
    return release, outcomes


def main() -> None:
    lines = [f"# The tests of rdma-core {version()} that pass on rxe, and on which kernels.",
             "# Written by `python3 -m verbs.rdma_core`: see doc/rdma-core-tests.md."]
    passed: dict[str, list[str]] = {}
    # The guest has a /tmp of its own.
    with tempfile.TemporaryDirectory(prefix="uroce-", dir="/var/tmp") as directory:
        unpack(Path(directory))
        output_of(PYTHON, "-m", "compileall", "-q", directory)
        for kernel, label in KERNELS.items():
            release, outcomes = run_on(kernel, directory)
            counts = Counter(outcome.kind for outcome in outcomes.values())
            lines += [f"# {label}: {release}",
                      f"#   {counts['passed']} passed, {counts['skipped']} skipped, "
                      f"{counts['failed']} failed, {counts['started']} hung or crashed"]
            for name, outcome in outcomes.items():
                print(label, name, outcome.kind, *outcome.text.splitlines()[-1:], flush=True)
                if outcome.kind == "passed":
                    passed.setdefault(name, []).append(label)
    lines += [" ".join([name, *labels]) for name, labels in sorted(passed.items())]
    PASSED_ON_RXE.write_text("\n".join(lines) + "\n")


main()
