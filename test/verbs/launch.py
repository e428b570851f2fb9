# SPDX-License-Identifier: BSD-3-Clause
"""Runs commands for the tests of uroce-run."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness import BUILD
from harness.waiting import TIMEOUT

STEPS = BUILD / "test" / "verbs" / "run" / "steps"
REFUSED = 125

Result = subprocess.CompletedProcess[str]


def run_program(*command: object) -> Result:
    return subprocess.run(list(map(str, command)), stdin=subprocess.DEVNULL, capture_output=True,
                          text=True, timeout=TIMEOUT)


def output_of(*command: object) -> str:
    """The output of a command that must succeed, with nothing on stderr."""
    result = run_program(*command)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def assert_refused(result: Result, *words: str) -> None:
    assert (result.returncode, result.stdout) == (REFUSED, ""), result.stderr
    [line] = result.stderr.splitlines()
    assert line.startswith("uroce-run: ") and all(word in line for word in words), line


@contextmanager
def paused(*command: object) -> Iterator[tuple[subprocess.Popen[str], int]]:
    """Runs a command until it prints `paused PID`, and yields the Popen and PID.

    Then it goes on.
    """
    with subprocess.Popen(list(map(str, command)), text=True, stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as process:
        assert process.stdout
        word, pid = process.stdout.readline().split()
        assert word == "paused"
        yield process, int(pid)
        process.communicate(timeout=TIMEOUT)
