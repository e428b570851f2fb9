# SPDX-License-Identifier: BSD-3-Clause
"""The manual's examples, for the tests that follow one page."""

import re

from .paths import SOURCE


def manual_examples(page: str, language: str, mark: str = "") -> list[str]:
    """The blocks of a page in doc/ that have that fence."""
    fence = f"{language} {mark}".strip()
    return re.findall(rf"(?ms)^```{fence}\n(.*?)^```$", (SOURCE / "doc" / page).read_text())
