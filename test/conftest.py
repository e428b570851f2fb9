# SPDX-License-Identifier: BSD-3-Clause
"""Fixtures for all the Python tests."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness")

from harness import PROGRAM, Namespace, Uroce, sanitizers, signals  # noqa: E402
from harness.scarcity import ScarceMemory, SmallDisk  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true",
                     help="run the long tests whole, not in their short forms")


def pytest_configure() -> None:
    signals.reset_for_children()


@pytest.fixture(scope="session")
def full(pytestconfig: pytest.Config) -> bool:
    return bool(pytestconfig.getoption("--full"))


@pytest.fixture(scope="module", autouse=True)
def no_local_device(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Or uroce-stat would also show the one that this user's programs, or other tests, used."""
    os.environ["UROCE_RUNTIME_DIR"] = str(tmp_path_factory.mktemp("no-local-device"))


@pytest.fixture(scope="session", autouse=True)
def no_fixed_screen_size() -> None:
    """Python's readline exports these to xdist's workers, and ncurses prefers them to the truth."""
    for name in "COLUMNS", "LINES":
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    reports = tmp_path_factory.mktemp("sanitizer-reports")
    os.environ.update(sanitizers.settings(reports))
    yield reports
    assert_no_report(reports)


def assert_no_report(reports: Path) -> None:
    if found := sanitizers.take_reports(reports):
        print(*found)  # pytest shows only the first failure of a teardown
        pytest.fail("a sanitizer made a report", pytrace=False)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_reports: Path) -> Iterator[None]:
    yield
    assert_no_report(sanitizer_reports)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    """Under xdist, tests that share fixtures share a worker: those of a file, or of the guests."""
    is_sanitized = sanitizers.built_with("address")
    for item in items:
        if is_sanitized and (mark := item.get_closest_marker("unsanitized")):
            item.add_marker(pytest.mark.skip(f"under AddressSanitizer, {mark.args[0]}"))
        has_guest = "guest" in getattr(item, "fixturenames")
        item.add_marker(pytest.mark.xdist_group("guest" if has_guest else item.path.stem))


def pytest_sessionstart() -> None:
    if not PROGRAM.exists():
        raise pytest.UsageError(f"{PROGRAM} is missing: build it, or set UROCE_BUILD")


@pytest.fixture(scope="session")
def new_namespace() -> Callable[[], Namespace]:
    """Makes namespaces, for fixtures of any scope. Skips where the system forbids them."""
    try:
        Namespace().close()
    except PermissionError as error:
        pytest.skip(f"this user can't make a network namespace: {error}")
    return Namespace


@pytest.fixture
def namespace(new_namespace: Callable[[], Namespace]) -> Iterator[Namespace]:
    with new_namespace() as made:
        yield made


@pytest.fixture
def start() -> Iterator[Callable[..., Uroce]]:
    """Takes the arguments of Uroce. Each process must exit with status 0 after the test."""
    with ExitStack() as processes:
        def start_one(*options: object, **settings: Any) -> Uroce:
            return processes.enter_context(Uroce(*options, **settings))

        yield start_one


@pytest.fixture
def scarce_memory(tmp_path: Path) -> ScarceMemory:
    if b"libasan" in PROGRAM.read_bytes() or b"libtsan" in PROGRAM.read_bytes():
        pytest.skip("the sanitizer has replaced malloc")
    return ScarceMemory(tmp_path / "scarce-memory")


@pytest.fixture
def small_disk(
    namespace: Namespace, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[SmallDisk]:
    with closing(SmallDisk(namespace.enter, tmp_path_factory.mktemp("disk"), "4M")) as disk:
        yield disk
