#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails if an #include points up or across the layers of doc/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
DRIVERS = [f"drivers/{path.name}" for path in (ROOT / "drivers").iterdir() if path.is_dir()]
# Each part may include its own headers, and those of the parts in later rows.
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


def find_header(name: str, source: Path) -> Path:
    """Looks beside `source`, in its part, under lib/, and then among the public headers."""
    places = [source.parent, ROOT / part_of(source), ROOT / "lib", *(ROOT / part for part in ROW)]
    return next((place / name).resolve() for place in places if (place / name).is_file())


def is_allowed(source: Path, header: Path) -> bool:
    user, used = part_of(source), part_of(header)
    if user != used and used in DRIVERS:
        # Only the layers above lib/device know a driver, and only by its public header.
        return ROW[user] < ROW["lib/device"] and header.name.startswith("uroce_")
    return user == used or ROW[user] < ROW[used]


def violations() -> Iterator[str]:
    for top in "app", "lib", "drivers":
        for source in sorted((ROOT / top).rglob("*.[ch]")):
            for number, line in enumerate(source.read_text().splitlines(), 1):
                include = re.match(r'#\s*include "(.*)"', line)
                if include and not is_allowed(source, header := find_header(include[1], source)):
                    yield (f"{source.relative_to(ROOT)}:{number}: {part_of(source)} may not "
                           f"include {header.relative_to(ROOT)}")


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)
