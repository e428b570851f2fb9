# SPDX-License-Identifier: BSD-3-Clause
"""Where the source and the build are. UROCE_BUILD names a build other than build/."""

import os
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("UROCE_BUILD", SOURCE / "build")).resolve()
PROGRAM = BUILD / "app" / "uroce" / "uroce"
