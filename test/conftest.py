# SPDX-License-Identifier: BSD-3-Clause
"""Options, hooks and fixtures for all the Python tests."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pytest

pytest.register_assert_rewrite("harness", "verbs.launch")

from harness import PROGRAM, Namespace, Uroce, sanitizers, signals  # noqa: E402
from harness.release import ISAL_CHANGES_ITS_CODE  # noqa: E402
from harness.scarcity import ScarceMemory, SmallDisk  # noqa: E402


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--full", action="store_true",
                     help="run the long tests whole, not in their short forms")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.import_plugin("skips.plugin")
    signals.reset_for_children()


@pytest.fixture(scope="session")
def full(pytestconfig: pytest.Config) -> bool:
    return bool(pytestconfig.getoption("--full"))


@pytest.fixture(scope="module", autouse=True)
def no_local_device(tmp_path_factory: pytest.TempPathFactory) -> None:
    """Keeps uroce-stat from showing the local device of the user's programs or of other tests."""
    os.environ["UROCE_RUNTIME_DIR"] = str(tmp_path_factory.mktemp("no-local-device"))


@pytest.fixture(scope="session", autouse=True)
def no_fixed_screen_size() -> None:
    """Python's readline exports COLUMNS and LINES, which ncurses prefers to the terminal's size."""
    for name in "COLUMNS", "LINES":
        os.environ.pop(name, None)


@pytest.fixture(scope="session", autouse=True)
def sanitizer_reports(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    reports = tmp_path_factory.mktemp("sanitizer-reports")
    os.environ.update(sanitizers.settings(reports))
    yield reports
    assert_no_report(reports)


def assert_no_report(reports: Path) -> None:
    if found := sanitizers.collect_reports(reports):
        print(*found)  # pytest shows only the first failure of a teardown
        pytest.fail("a sanitizer made a report", pytrace=False)


@pytest.fixture(autouse=True)
def no_sanitizer_report(sanitizer_reports: Path) -> Iterator[None]:
    yield
    assert_no_report(sanitizer_reports)


def is_only_in_full_form(item: pytest.Item) -> bool:
    """A `full` mark with an argument applies only to the guest with that kernel."""
    return any(not mark.args or getattr(item, "callspec").params["guest"] in mark.args
               for mark in item.iter_markers("full"))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Item]) -> None:
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=list(filter(is_only_in_full_form, items)))
        items[:] = [item for item in items if not is_only_in_full_form(item)]
    for item in items:
        if sanitizers.built_with("address") and (mark := item.get_closest_marker("unsanitized")):
            item.add_marker(pytest.mark.skip(f"under AddressSanitizer, {mark.args[0]}"))
        if ISAL_CHANGES_ITS_CODE and item.get_closest_marker("sandboxed"):
            item.add_marker(pytest.mark.skip("ISA-L can't be loaded without writable code"))
        # Tests that share fixtures share an xdist worker: a file's tests, and all with a guest.
        has_guest = "guest" in getattr(item, "fixturenames")
        item.add_marker(pytest.mark.xdist_group("guest" if has_guest else item.path.stem))
    items.sort(key=lambda item: item.path.stem != "test_soak")  # the longest test starts first


def pytest_sessionstart() -> None:
    if not PROGRAM.exists():
        raise pytest.UsageError(f"{PROGRAM} is missing: build it, or set UROCE_BUILD")


@pytest.fixture(scope="session")
def new_namespace() -> Callable[[], Namespace]:
    """A factory of namespaces, for fixtures of any scope. Skips where they are forbidden."""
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
    """Starts a Uroce with the given arguments. Each must exit with status 0 after the test."""
    with ExitStack() as processes:
        def start_one(*options: object, **settings: Any) -> Uroce:
            return processes.enter_context(Uroce(*options, **settings))

        yield start_one


@pytest.fixture
def scarce_memory(tmp_path: Path) -> ScarceMemory:
    if sanitizers.is_sanitized():
        pytest.skip("the sanitizer has replaced malloc")
    return ScarceMemory(tmp_path / "scarce-memory")


@pytest.fixture
def small_disk(
    namespace: Namespace, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[SmallDisk]:
    with closing(SmallDisk(namespace.enter, tmp_path_factory.mktemp("disk"), "4M")) as disk:
        yield disk
