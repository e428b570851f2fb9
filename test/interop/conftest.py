# SPDX-License-Identifier: BSD-3-Clause
"""One guest at a time, for each kernel, serves all tests."""

import os
import subprocess
from collections.abc import Iterator

import pytest

pytest.register_assert_rewrite("interop.checks")

from .exchange import PROGRAMS  # noqa: E402
from .guest import KERNELS, Guest, booted_guest  # noqa: E402
from .link import create_link  # noqa: E402


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "full(kernel): runs only with --full, "
                                       "on that kernel if one is named")


def is_only_in_full_form(item: pytest.Item) -> bool:
    return any(not marker.args or getattr(item, "callspec").params["guest"] in marker.args
               for marker in item.iter_markers("full"))


def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=list(filter(is_only_in_full_form, items)))
        items[:] = [item for item in items if not is_only_in_full_form(item)]


def chosen_kernels() -> list[str]:
    package = os.environ.get("RXE_PEER_KERNEL")
    return [package] if package else list(KERNELS)


def apt_offers(package: str) -> bool:
    return subprocess.run(["apt-cache", "show", package], capture_output=True).returncode == 0


@pytest.fixture(scope="session", params=chosen_kernels(), ids=lambda name: KERNELS.get(name, name))
def guest(request: pytest.FixtureRequest) -> Iterator[Guest]:
    if os.geteuid() != 0:
        pytest.skip("the Soft-RoCE guest needs root, for its tap and its namespace")
    if not PROGRAMS["rxe"].exists():
        pytest.skip(f"{PROGRAMS['rxe']} is not built: it needs libibverbs-dev and librdmacm-dev")
    kernel = getattr(request, "param")
    if kernel in list(KERNELS)[1:] and not apt_offers(kernel):
        pytest.skip(f"apt has no {kernel}: it comes with Debian's security updates")
    with booted_guest(kernel) as booted:
        create_link(booted)
        yield booted
