# SPDX-License-Identifier: BSD-3-Clause
"""Usage: python3 -m skips TESTLOG.JSON. Checks the skips of a run of `meson test`."""

import json
import sys
from pathlib import Path

from . import NO_REASON, allowing_condition, cmocka_reasons, error_for, summary


def main(log: str) -> None:
    tests = [json.loads(line) for line in Path(log).read_text().splitlines()]
    if not tests:
        sys.exit("meson ran no test")
    reasons, errors = [], []
    for test in tests:
        found = cmocka_reasons(f"{test['stdout']}\n{test.get('stderr', '')}")
        if test["result"] == "SKIP" and not found:
            found = [NO_REASON]
        reasons += found
        errors += [f"{test['name']}: {error_for(reason)}"
                   for reason in found if not allowing_condition(reason)]
    print(*summary(reasons), sep="\n")
    if errors:
        sys.exit("\n".join(errors))


if __name__ == "__main__":
    main(*sys.argv[1:])
