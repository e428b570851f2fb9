# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures for programs under uroce-run."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest

from harness import LocalDevice, Namespace
from harness.hosts import Host, wired_hosts


@contextmanager
def device_in(namespace: Namespace) -> Iterator[LocalDevice]:
    """A new local device, on a host whose one interface, eth0, is 192.0.2.1. All ports are free."""
    namespace.ip("link add eth0 up type veth peer name eth0-peer")
    namespace.ip("link set eth0-peer up")
    namespace.ip("address add 192.0.2.1/24 dev eth0")
    with LocalDevice(namespace.enter, "192.0.2.1") as made:
        yield made


@pytest.fixture
def device(namespace: Namespace) -> Iterator[LocalDevice]:
    with device_in(namespace) as made:
        yield made


@pytest.fixture
def private_device(monkeypatch: pytest.MonkeyPatch) -> Iterator[LocalDevice]:
    """A local device that every process of the test uses, through the environment."""
    with LocalDevice() as made:
        for name in "UROCE_RUNTIME_DIR", "RUNTIME_DIRECTORY":
            monkeypatch.setenv(name, str(made.directory))
        yield made


@pytest.fixture
def hosts(namespace: Namespace) -> Iterator[tuple[Host, Host]]:
    with wired_hosts(namespace) as made:
        yield made
