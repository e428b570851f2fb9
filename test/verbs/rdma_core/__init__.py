# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own Python tests, as Debian ships them."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

from harness import BUILD

# quickstart unpacks the package, because a slim system installs nothing in /usr/share/doc.
ROOTS = [BUILD / "tools", Path("/")]
TESTS = "usr/share/doc/rdma-core/tests"
CHANGES = "usr/share/doc/python3-pyverbs/changelog.Debian.gz"
RUNNER = Path(__file__).with_name("runner.py")
PASSED_ON_RXE = Path(__file__).with_name("passed_on_rxe.txt")
PYTHON = "/usr/bin/python3"


class Outcome(NamedTuple):
    kind: str  # passed, skipped, failed, or started if it never ended
    text: str


def root() -> Path:
    for candidate in ROOTS:
        if (candidate / TESTS).exists():
            return candidate
    raise FileNotFoundError(f"python3-pyverbs is not in {ROOTS[0]}: ./quickstart test unpacks it")


def version() -> str:
    with gzip.open(root() / CHANGES, "rt") as changes:
        return changes.readline().split()[1].strip("()")


def unpack(directory: Path) -> None:
    """Copies rdma-core's tests, uncompressed, into `directory`/tests."""
    (directory / "tests").mkdir()
    for file in (root() / TESTS).glob("*.py*"):
        text = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        (directory / "tests" / file.name.removesuffix(".gz")).write_bytes(text)


def outcomes_in(output: str) -> dict[str, Outcome]:
    """Parses the output of runner.py."""
    rows = [json.loads(line.removeprefix("outcome ")) for line in output.splitlines()
            if line.startswith("outcome ")]
    return {name: Outcome(kind, text) for name, kind, text in rows}
