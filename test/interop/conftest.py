# SPDX-License-Identifier: BSD-3-Clause
"""The fixture `guest`: for each kernel in turn, one guest serves all tests."""

import os
import subprocess
from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("interop.checks")

from harness.release import IS_ARM64  # noqa: E402

from .exchange import PROGRAMS  # noqa: E402
from .guest import KERNELS, Guest, booted_guest  # noqa: E402
from .link import create_link  # noqa: E402


def chosen_kernels() -> list[str]:
    package = os.environ.get("RXE_PEER_KERNEL")
    return [package] if package else list(KERNELS)


def apt_offers(package: str) -> bool:
    return subprocess.run(["apt-cache", "show", package], capture_output=True).returncode == 0


@pytest.fixture(scope="session", params=chosen_kernels(), ids=lambda name: KERNELS.get(name, name))
def guest(request: pytest.FixtureRequest) -> Iterator[Guest]:
    if IS_ARM64:
        pytest.skip("the Soft-RoCE guest needs an x86-64 host")
    if os.geteuid() != 0:
        pytest.skip("the Soft-RoCE guest needs root, for its tap and its namespace")
    assert PROGRAMS["rxe"].exists(), "building peer-verbs needs libibverbs-dev and librdmacm-dev"
    kernel = getattr(request, "param")
    if kernel in list(KERNELS)[1:] and not apt_offers(kernel):
        pytest.skip(f"apt has no {kernel}: it comes with Debian's security updates")
    with booted_guest(kernel) as booted:
        create_link(booted)
        yield booted
