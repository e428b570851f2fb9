# SPDX-License-Identifier: BSD-3-Clause
"""The runtime directories that earlier releases wrote, which are kept in released/."""

import subprocess
from pathlib import Path

RELEASED = Path(__file__).parent / "released"


def unpack_released(archive: str, directory: Path) -> None:
    """Unpacks `archive` into `directory`. The files belong to the user who runs the tests."""
    subprocess.run(["tar", "--extract", "--no-same-owner", "--file", RELEASED / archive,
                    "--directory", directory], check=True)
