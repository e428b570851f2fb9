# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures of the system tests."""

import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

pytest.register_assert_rewrite("system.support")

from harness import Namespace, Uroce  # noqa: E402

from .rundir import RuntimeDir, new_rundir  # noqa: E402
from .support import FAR, NEAR, on_veth, wait_until_freed  # noqa: E402


@pytest.fixture(scope="module")
def shared_pair() -> Iterator[Uroce]:
    with Uroce("--pair", lcores=2) as uroce:
        yield uroce


@pytest.fixture
def pair(shared_pair: Uroce) -> Iterator[Uroce]:
    """`uroce --pair` with no flows. A file's tests share the process, so compare counter deltas."""
    yield shared_pair
    shared_pair.ask("/rdma/flow/del", "all")
    wait_until_freed(shared_pair, "uroce0")
    wait_until_freed(shared_pair, "uroce1")


@pytest.fixture
def wire(namespace: Namespace) -> Namespace:
    """A namespace with a veth pair whose ends are `near` and `far`."""
    namespace.veth("near", "far", mtu=4200)
    return namespace


@pytest.fixture
def start_near(wire: Namespace, start: Callable[..., Uroce]) -> Callable[..., Uroce]:
    return lambda *options, **settings: start(
        "--addr", f"{NEAR}/24", *options, **on_veth(wire, "near"), **settings)


@pytest.fixture
def start_far(wire: Namespace, start: Callable[..., Uroce]) -> Callable[..., Uroce]:
    return lambda *options, **settings: start(
        "--addr", f"{FAR}/24", *options, **on_veth(wire, "far"), **settings)


@pytest.fixture
def memif_socket() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="memif-") as directory:
        yield Path(directory, "socket")


@pytest.fixture
def rundir() -> Iterator[RuntimeDir]:
    """An empty runtime directory for uroce-stat to search."""
    with new_rundir() as made:
        yield made
