# SPDX-License-Identifier: BSD-3-Clause
"""Runs the C test programs under uroce-run. test/runner.h explains their topics."""

import re

import pytest

from harness import BUILD, LocalDevice
from skips import cmocka_reasons

VERBS_API = BUILD / "test" / "verbs" / "api" / "verbs-api"
EXIT_SKIPPED = 77
SHORT_TIMEOUT, FULL_TIMEOUT = 90, 1200


def run_topic(device: LocalDevice, *words: object, full: bool = False, must_skip: str = "",
              **variables: str) -> str:
    """Returns the output of a test program, of which no test may fail.

    If the program skips tests, so does the calling test, with their reasons. The exception is the
    one test that must skip itself with the reason `must_skip`.
    """
    if full:
        variables["FULL"] = "1"
    program = device.start(*words, **variables)
    status = program.finish(FULL_TIMEOUT if full else SHORT_TIMEOUT)
    output = program.output
    reasons = cmocka_reasons(output)
    assert status == (EXIT_SKIPPED if reasons else 0), f"status {status}:\n{output}"
    assert re.search(r": \d+ passed, 0 failed", output), output
    if must_skip:
        assert must_skip in reasons, output
        reasons.remove(must_skip)
    if reasons:
        pytest.skip("\n".join(reasons))
    return output
