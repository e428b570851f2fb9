# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own tests, compared with rxe's results and with the manual's table of skips."""

import re
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

from harness import SOURCE
from harness.release import IS_DEBIAN_12
from skips.plugin import SUMMARY_LINE

from .conftest import device_in
from .rdma_core import PASSED_ON_RXE, PYTHON, RUNNER, outcomes_in, unpack

MANUAL = SOURCE / "doc" / "rdma-core-tests.md"
HUGEPAGES = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages")
HAS_HUGEPAGES = HUGEPAGES.exists() and int(HUGEPAGES.read_text()) > 0


@pytest.fixture(scope="module")
def used_device(new_namespace):
    with new_namespace() as namespace, device_in(namespace) as device:
        yield device


@pytest.fixture(scope="module")
def outcomes(used_device, tmp_path_factory):
    directory = tmp_path_factory.mktemp("rdma-core")
    unpack(directory)
    return outcomes_in(used_device.start(PYTHON, RUNNER, directory, "uroce0").wait(timeout=300))


def named(outcomes, kind):
    return {name: outcome.text for name, outcome in outcomes.items() if outcome.kind == kind}


def matches(text, cell):
    return any(fnmatchcase(text, pattern) for pattern in re.findall("`(.*?)`", cell))


def test_no_test_of_rdma_core_fails(outcomes):
    failed = named(outcomes, "failed")
    assert not failed, "\n".join(f"{name}:\n{trace}" for name, trace in failed.items())


def test_the_same_tests_pass_under_strict_with_only_the_known_findings(outcomes, device, tmp_path):
    unpack(tmp_path)
    findings = [] if IS_DEBIAN_12 else [("leak", "the device was closed with 1 CQ")]
    output = device.start("--strict", PYTHON, RUNNER, tmp_path, "uroce0").wait(len(findings), 300)
    assert re.findall(r"uroce0: strict: (\w+) at \S+ ([^.]*)", output) == findings
    assert named(outcomes_in(output), "passed").keys() == named(outcomes, "passed").keys()


def test_every_test_that_passes_on_rxe_passes(outcomes):
    on_rxe = set(re.findall(r"^test\S+", PASSED_ON_RXE.read_text(), re.MULTILINE))
    assert on_rxe and on_rxe - named(outcomes, "passed").keys() == set()


def test_the_tests_of_on_demand_paging_pass(outcomes):
    runnable = {name for name in outcomes if name.startswith("test_odp.")
                and (HAS_HUGEPAGES or "_huge_" not in name)}
    assert len(runnable) == (17 if HAS_HUGEPAGES else 15)
    assert runnable - named(outcomes, "passed").keys() == set()


def test_exactly_the_tests_that_the_manual_lists_are_skipped(outcomes, record_property):
    unlisted = named(outcomes, "skipped")
    rows = re.findall(r"(?m)^\| (.*) \| (\d+) \| (\d+) \| (`.*) \| (`.*) \|$", MANUAL.read_text())
    for cause, in_44, in_56, tests, messages in rows:
        count = in_44 if IS_DEBIAN_12 else in_56
        listed = [name for name, message in unlisted.items()
                  if matches(name, tests) and matches(message, messages)]
        assert len(listed) == (0 if HAS_HUGEPAGES and "hugepages" in cause else int(count)), cause
        unlisted = {name: unlisted[name] for name in unlisted.keys() - listed}
    assert unlisted == {}
    record_property(SUMMARY_LINE, f"Expected skips within rdma-core's tests: "
                                  f"{len(named(outcomes, 'skipped'))}, as in doc/{MANUAL.name}")


@pytest.mark.parametrize("counter", [
    "rx_write_requests", "rx_read_requests", "rx_atomic_requests", "rdma_sends", "rdma_recvs",
    "page_faults_sq", "page_faults_rq", "page_faults_remote", "page_prefetch",
])
def test_the_counters_show_the_tests_traffic(outcomes, used_device, counter):
    assert used_device.stats()[counter] > 0
