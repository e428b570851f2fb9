# SPDX-License-Identifier: BSD-3-Clause
"""A pytest plugin that turns each unexpected skip into a failure, and counts the others.

A test that runs another suite gives one reason on each line of its own reason.
"""

from collections.abc import Generator
from typing import Any

import pytest

from . import allowing_condition, error_for, summary

Report = pytest.TestReport | pytest.CollectReport
# With this name, record_property() adds a line to the summary, about the skips of another suite.
SUMMARY_LINE = "skip_summary"


def reasons_in(report: Report) -> list[str]:
    """pytest also reports an expected failure as skipped, but that test has run."""
    if not report.skipped or hasattr(report, "wasxfail"):
        return []
    assert isinstance(report.longrepr, tuple)
    _, _, message = report.longrepr
    return message.removeprefix("Skipped: ").split("\n")


def fail_if_unexpected(report: Report) -> None:
    if unexpected := [reason for reason in reasons_in(report) if not allowing_condition(reason)]:
        report.outcome = "failed"
        report.longrepr = "\n".join(map(error_for, unexpected))


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport() -> Generator[None, Any, None]:
    fail_if_unexpected((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report() -> Generator[None, Any, None]:
    fail_if_unexpected((yield).get_result())


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = terminalreporter.stats
    lines = summary(reason for report in reports.get("skipped", [])
                    for reason in reasons_in(report))
    lines += [text for report in reports.get("passed", [])
              for name, text in report.user_properties if name == SUMMARY_LINE]
    terminalreporter.write_line("\n".join(lines))
