# SPDX-License-Identifier: BSD-3-Clause
"""Fails a run of the tests that skips anything which expected.py does not allow on this machine."""

import re
from collections import Counter
from collections.abc import Iterable

from .expected import EXPECTED, Condition

# skip_because() of test/runner.h prints the first. cmocka prints the second for each skipped test.
CMOCKA_REASON = re.compile(r"(?m)^Skipped: (.*)$")
CMOCKA_SKIP = re.compile(r"\[  SKIPPED \] .*\d+ test\(s\)")
NO_REASON = "no reason was given"


def conditions_for(reason: str) -> list[Condition]:
    """The conditions under which a skip with this reason is expected, whether they hold or not."""
    return [condition for condition, patterns in EXPECTED.items()
            if any(re.search(pattern, reason) for pattern in patterns)]


def allowing_condition(reason: str) -> Condition | None:
    """The condition that allows a skip with this reason here, if there is one."""
    return next((condition for condition in conditions_for(reason) if condition.holds()), None)


def error_for(reason: str) -> str:
    conditions = " or ".join(condition.text for condition in conditions_for(reason))
    if conditions:
        return f"Unexpected skip: {reason}. That is expected only if {conditions}."
    return (f"Unexpected skip: {reason}. Run ./quickstart test to install what is missing, or "
            "add the reason to test/skips/expected.py.")


def cmocka_reasons(output: str) -> list[str]:
    """The reason of each test that a C test program skipped, from its stdout and stderr."""
    reasons = CMOCKA_REASON.findall(output)
    return reasons + [NO_REASON] * (len(CMOCKA_SKIP.findall(output)) - len(reasons))


def summary(reasons: Iterable[str]) -> list[str]:
    """Lines that count the expected skips by condition."""
    counts = Counter(condition.text for condition in map(allowing_condition, reasons) if condition)
    return [f"Expected skips: {counts.total()}",
            *(f"{count:6} because {text}" for text, count in counts.most_common())]
