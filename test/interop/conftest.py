# SPDX-License-Identifier: BSD-3-Clause
"""One guest serves the whole session."""

import os
from collections.abc import Iterator

import pytest

from .exchange import PROGRAMS
from .guest import Guest, booted_guest


@pytest.fixture(scope="session")
def guest() -> Iterator[Guest]:
    if os.geteuid() != 0:
        pytest.skip("the Soft-RoCE guest needs root, for its tap and its namespace")
    if not PROGRAMS["rxe"].exists():
        pytest.skip(f"{PROGRAMS['rxe']} is not built: it needs libibverbs-dev and librdmacm-dev")
    with booted_guest() as booted:
        yield booted
