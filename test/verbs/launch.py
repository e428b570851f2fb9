# SPDX-License-Identifier: BSD-3-Clause
"""What the tests of uroce-run share."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness import BUILD
from harness.waiting import PATIENCE

STEPS = BUILD / "test" / "verbs" / "run" / "steps"
REFUSED = 125

Result = subprocess.CompletedProcess[str]


def finished(*command: object) -> Result:
    return subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=PATIENCE)


def output_of(*command: object) -> str:
    """It must succeed, and write nothing to stderr."""
    result = finished(*command)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def assert_refused(result: Result, *words: str) -> None:
    assert (result.returncode, result.stdout) == (REFUSED, ""), result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith("uroce-run: ") and all(word in line for word in words), line


@contextmanager
def paused(*command: object) -> Iterator[tuple[subprocess.Popen[str], int]]:
    """Runs a command until it says `paused PID`, and gives both. Afterwards it goes on."""
    with subprocess.Popen(list(map(str, command)), text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout
        word, pid = process.stdout.readline().split()
        assert word == "paused"
        yield process, int(pid)
        process.communicate(timeout=PATIENCE)
