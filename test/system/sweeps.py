# SPDX-License-Identifier: BSD-3-Clause
"""Where uroce-sweep is, and how tests read its files."""

import csv
import struct
from pathlib import Path
from typing import Any

from harness import BUILD

UROCE_SWEEP = BUILD / "app" / "uroce-sweep" / "uroce-sweep"


def value_of(cell: str) -> Any:
    try:
        return float(cell)
    except ValueError:
        return cell or None


def rows_of(path: Path) -> list[dict[str, Any]]:
    with path.open(newline="") as file:
        return [{key: value_of(cell) for key, cell in row.items()} for row in csv.DictReader(file)]


def assert_is_plot(path: Path) -> None:
    """The file is a PNG image of a size that can be read."""
    signature, width, height = struct.unpack_from(">8s8xII", path.read_bytes())
    assert signature == b"\x89PNG\r\n\x1a\n" and width > 800 and height > 400
