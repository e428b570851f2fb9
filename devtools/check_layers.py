#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails if an #include points up or across the layers of doc/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DRIVERS = [f"drivers/{path.name}" for path in (ROOT / "drivers").iterdir() if path.is_dir()]
# Each part may include itself, and those in later rows.
LAYERS = [
    ["app/uroce", "app/uroce-run", "app/uroce-stat"],
    ["lib/verbs"],
    ["lib/control"],
    ["lib/device"],
    ["lib/cm"],
    ["lib/transport"],
    ["lib/memory", "lib/net", *DRIVERS],
    ["lib/link"],
    ["lib/wire", "lib/stats"],
    ["lib/base"],
    ["config"],
]
ROW = {part: row for row, parts in enumerate(LAYERS) for part in parts}


def part_of(path: Path) -> str:
    folders = path.relative_to(ROOT).parts
    return "config" if folders[0] == "config" else "/".join(folders[:2])


def find(name: str, source: Path) -> Path:
    """Beside the source, in its own part, under lib/, or among the public headers."""
    places = [source.parent, ROOT / part_of(source), ROOT / "lib", *(ROOT / part for part in ROW)]
    return next((place / name).resolve() for place in places if (place / name).is_file())


def is_allowed(source: Path, header: Path) -> bool:
    user, used = part_of(source), part_of(header)
    if user != used and used in DRIVERS:
        # Only whoever opens a device knows its drivers.
        return ROW[user] < ROW["lib/device"] and header.name.startswith("uroce_")
    return user == used or ROW[user] < ROW[used]


def faults() -> Iterator[str]:
    for top in "app", "lib", "drivers":
        for source in sorted((ROOT / top).rglob("*.[ch]")):
            for number, line in enumerate(source.read_text().splitlines(), 1):
                include = re.match(r'#\s*include "(.*)"', line)
                if include and not is_allowed(source, header := find(include[1], source)):
                    yield (f"{source.relative_to(ROOT)}:{number}: {part_of(source)} may not "
                           f"include {header.relative_to(ROOT)}")


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
