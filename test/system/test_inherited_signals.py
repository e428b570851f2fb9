# SPDX-License-Identifier: BSD-3-Clause
"""The suites give the same results whatever signal dispositions they inherit."""

import subprocess
import sys

import pytest

from harness import BUILD, SOURCE

SUITES = {
    "pytest": [sys.executable, "-m", "pytest", "test/system/test_stat_top.py", "-k", "a_signal"],
    "cmocka": [BUILD / "test" / "unit" / "unit", "memory_guard"],
}


@pytest.mark.parametrize("suite", SUITES)
def test_tests_of_signals_pass_with_all_of_them_ignored_and_blocked(suite):
    result = subprocess.run(["env", "--ignore-signal", "--block-signal", *SUITES[suite]],
                            cwd=SOURCE, text=True, capture_output=True, timeout=120)
    assert result.returncode == 0, result.stdout + result.stderr
