# SPDX-License-Identifier: BSD-3-Clause
"""Runs rdma-core's tests as its run_tests.py does, and prints each outcome as a line of JSON.

Usage: runner.py DIRECTORY DEVICE [LAST]. With LAST, only the tests after that one are run.
"""

import importlib
import json
import os
import re
import sys
import unittest
from collections.abc import Iterator
from typing import Any

IPV4_GID = "1"


def cases(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from cases(member) if isinstance(member, unittest.TestSuite) else [member]


def outcome_of(case: unittest.TestCase) -> tuple[str, str]:
    result = unittest.TestResult()
    unittest.TestSuite([case]).run(result)
    if not result.wasSuccessful():
        return "failed", "".join(trace for _, trace in result.errors + result.failures)
    return ("skipped", result.skipped[0][1]) if result.skipped else ("passed", "")


def print_outcome(name: str, outcome: str, text: str = "") -> None:
    # rdma-core's tests print too, and not always whole lines.
    print("\noutcome", json.dumps([name, outcome, text]), flush=True)


def main(directory: str, device: str, last: str = "") -> None:
    # The tests run ls, which hangs if libasan is preloaded: see harness/sanitizers.py.
    os.environ["LD_PRELOAD"] = re.sub(r"[^:]*libasan.so:", "", os.environ.get("LD_PRELOAD", ""))
    sys.path[:1] = [directory, f"{directory}/tests"]
    sys.argv[1:] = ["--dev", device, "--gid", IPV4_GID]
    tests: Any = importlib.import_module("tests")
    tests.parser.parse_args()
    named = {case.id().removeprefix("tests."): case
             for case in cases(unittest.defaultTestLoader.loadTestsFromModule(tests))}
    names = list(named)
    for name in names[names.index(last) + 1 if last else 0:]:
        print_outcome(name, "started")
        print_outcome(name, *outcome_of(named.pop(name)))


if __name__ == "__main__":
    main(*sys.argv[1:])
