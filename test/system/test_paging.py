# SPDX-License-Identifier: BSD-3-Clause
"""Flows on on-demand regions fault exactly as they should, and every reader says so."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from harness import BUILD, CommandError
from harness.release import PAGE

from .monitors import debian_program, get
from .paging import PAGING_COUNTERS, need_paging, new_ends, paging_only
from .rundir import new_rundir
from .support import (ATOMICS, FAR, LONG_ACK_TIMEOUT, NEAR, OPS, add_ready_flow, assert_done,
                      deltas, on_memif, rerun_flow, run)

BUFFER = 1 << 20
TIB = 1 << 40
NO_USERFAULTFD = [str(BUILD / "test" / "system" / "sandbox")]
FORBIDDEN = "the kernel forbids userfaultfd"


@pytest.fixture(scope="module", params=["pair", "memif"])
def shared_ends(request):
    with new_ends(request.param) as made:
        yield made


@pytest.fixture
def ends(shared_ends):
    yield shared_ends
    delete_flows(*shared_ends)


def delete_flows(near, far):
    near.uroce.ask("/rdma/flow/del", "all")
    near.wait_until_empty()
    far.wait_until_empty()


def add_flow(uroce, op, **keys):
    return add_ready_flow(uroce, op, timeout=LONG_ACK_TIMEOUT, **keys)


class ExpectedCounters:
    """A model of the paging counters of one end's region. `cause` counts that end's faults."""

    def __init__(self, end, cause):
        self.end, self.cause = end, cause
        self.totals_before = end.totals()
        self.expected = Counter()
        self.mapped = 0

    def prefetch(self, pages):
        self.expected.update(page_faults=pages, page_prefetch=pages)
        self.mapped = pages

    def touch(self, pages):
        cold = max(pages - self.mapped, 0)
        self.expected.update({"page_faults": cold, self.cause: cold})
        self.mapped += cold

    def evict(self):
        self.expected.update(page_invalidations=self.mapped, page_invalidations_handled=1)
        self.mapped = 0

    def check(self):
        counters = self.end.counters()
        # How many pages one fault brings depends on the timing.
        handled, faulted = counters["page_faults_handled"], self.expected[self.cause]
        assert min(faulted, 1) <= handled <= faulted
        self.expected["page_faults_handled"] = handled
        assert counters == paging_only(self.expected)

    def check_totals(self):
        assert deltas(self.totals_before, self.end.totals()) == +self.expected


@pytest.mark.parametrize("verify", [0, 1], ids=["plain", "verify"])
@pytest.mark.parametrize("mode", ["odp", "prefetch"])
@pytest.mark.parametrize("op", OPS)
def test_pages_fault_once_and_again_after_an_eviction(ends, op, mode, verify):
    near, far = ends
    # Messages begin and end in mid-page, and leave most of the buffer alone.
    size, count, pages = (8, 1100, 3) if op in ATOMICS else (6000, 50, 74)
    far_cause = "page_faults_rq" if op in ("send", "pingpong") else "page_faults_remote"
    models = [ExpectedCounters(near, "page_faults_sq"), ExpectedCounters(far, far_cause)]
    flow = add_flow(near.uroce, op, size=size, count=count, qps=2, buffer=BUFFER, verify=verify,
                    **{mode: 1})

    def run_and_check():
        rerun_flow(near.uroce, flow, count)
        for model in models:
            model.touch(pages)
            model.check()

    for model in models:
        model.prefetch(BUFFER // PAGE if mode == "prefetch" else 0)
        model.check()
    run_and_check()
    warm = near.counters(), far.counters()
    run_and_check()
    assert (near.counters(), far.counters()) == warm

    # The second eviction finds no page. Neither eviction reaches the far end's process.
    for _ in range(2):
        assert near.uroce.ask("/rdma/flow/evict", flow) == {"flows": 1}
    for model in models:
        if model.end.uroce is near.uroce:
            model.evict()
        model.check()
    run_and_check()

    near.assert_every_reader_agrees()
    far.assert_every_reader_agrees()
    delete_flows(near, far)
    for model in models:
        model.check_totals()


@pytest.mark.parametrize("op", ["send", "write", "read"])
def test_a_message_of_many_pages_is_one_fault(ends, op):
    flow = add_flow(ends[0].uroce, op, size="64K", count=5, depth=1, buffer=BUFFER, odp=1)
    rerun_flow(ends[0].uroce, flow, 5)
    for end in ends:
        assert (end.counters()["page_faults"], end.counters()["page_faults_handled"]) == (80, 5)


@pytest.mark.threads
def test_totals_sum_the_regions_and_series_go_with_their_region(ends):
    near, far = ends
    before = far.totals()
    flows = [add_flow(near.uroce, "write", size=PAGE, count=count, odp=odp)
             for count, odp in [(3, 1), (5, 0), (7, 1)]]
    for flow, count in zip(flows, (3, 5, 7)):
        rerun_flow(near.uroce, flow, count)
    small, ordinary, large = far.regions()
    assert far.regions()[ordinary] == {"length": 65536, "pid": far.uroce.process.pid, "odp": 0}

    def faults():
        return {re.search(r'mrn="(\d+)"', series)[1]: value
                for series, value in far.exported().items() if "page_faults_total" in series}

    assert deltas(before, far.totals())["page_faults_remote"] == 10
    assert faults() == {small: "3", large: "7"}
    subprocess.run([debian_program("promtool"), "check", "metrics"], text=True, check=True,
                   input=get(far.address, "/metrics")[1])
    delete_flows(near, far)
    assert deltas(before, far.totals())["page_faults_remote"] == 10
    assert far.exported() == {}


def test_only_on_demand_flows_are_evicted(pair):
    need_paging(pair)
    ordinary, on_demand = (add_flow(pair, "write", count=1, odp=odp) for odp in (0, 1))
    assert [pair.flow(flow)["odp"] for flow in (ordinary, on_demand)] == [0, 1]
    with pytest.raises(CommandError, match="odp=1"):
        pair.ask("/rdma/flow/evict", ordinary)
    assert pair.ask("/rdma/flow/evict", "all") == {"flows": 1}


def test_the_console_shows_a_table_of_regions(pair):
    need_paging(pair)
    script = (f"flow add uroce0 to {FAR} op write size 4K count 10 prefetch 1\nstart\nwait\n"
              "flow evict 1\nstart\nwait\nshow mrs uroce1\n")
    lines = run("--pair", "-i", stdin=script).stdout.splitlines()
    assert [line.split() for line in lines[-2:]] == [
        ["mr", "length", "odp", "page_faults", "page_prefetch", "page_invalidations"],
        ["1", "65536", "1", "26", "16", "16"]]


def huge_mappings(uroce):
    """The resident bytes of each mapping of 1 TiB or more, by its addresses."""
    found = re.findall(r"^(\w+-\w+) .*\nSize: +(\d+) kB\n(?:.*\n)*?Rss: +(\d+) kB",
                       Path(f"/proc/{uroce.process.pid}/smaps").read_text(), re.MULTILINE)
    return {place: int(rss) << 10 for place, size, rss in found if int(size) << 10 >= TIB}


@pytest.mark.parametrize("verify", [0, 1], ids=["plain", "verify"])
def test_of_a_buffer_of_1_tib_only_the_used_pages_are_resident(ends, verify):
    near, far = ends
    # A sanitizer has such mappings of its own.
    before = huge_mappings(far.uroce)
    flow = add_flow(near.uroce, "pingpong", size=PAGE, count=100, buffer=TIB, verify=verify, odp=1)
    rerun_flow(near.uroce, flow, 100)
    for end in ends:
        [region] = end.regions().values()
        assert (region["length"], region["page_faults"]) == (TIB, 100)
    resident = sum(rss for place, rss in huge_mappings(far.uroce).items() if place not in before)
    assert resident == 100 * PAGE * (2 if far.uroce is near.uroce else 1)
    with pytest.raises(CommandError, match="half of this machine's memory"):
        near.uroce.add_flow(FAR, "write", count=100, buffer=TIB, prefetch=1)


@pytest.mark.sandboxed
def test_without_userfaultfd_a_device_says_why_and_has_no_paging_counters():
    with new_rundir() as rundir:
        uroce = rundir.start(enter=NO_USERFAULTFD)
        info = uroce.ask("/rdma/info", "uroce0")
        assert info["odp"] == 0 and FORBIDDEN in info["odp_reason"]
        for mode in ("odp", "prefetch"):
            with pytest.raises(CommandError, match=FORBIDDEN):
                uroce.add_flow(FAR, "write", **{mode: 1})
        assert uroce.items("/rdma/flow/list") == {}

        rerun_flow(uroce, add_flow(uroce, "read", size=6000, count=100, verify=1), 100)
        assert rundir.text("show mr") == "dev uroce0 mrn 1 \ndev uroce1 mrn 1 \n"
        for names in (uroce.stats(), uroce.items("/rdma/stats/desc", "uroce0"),
                      rundir.json("show")[0]):
            assert "sent_pkts" in names and names.keys().isdisjoint(PAGING_COUNTERS)


@pytest.mark.sandboxed
def test_a_peer_without_userfaultfd_refuses_with_its_reason(start, memif_socket):
    far = start("--addr", f"{FAR}/24", "--listen", enter=NO_USERFAULTFD,
                **on_memif(memif_socket, "server"))
    near = start("--addr", f"{NEAR}/24", **on_memif(memif_socket, "client"))
    need_paging(near)
    assert "odp_reason" not in near.ask("/rdma/info", "uroce0")
    report = near.run_flow(FAR, "write", count=10, odp=1)
    assert report["state"] == "failed", report
    assert FAR in report["reason"] and FORBIDDEN in report["reason"]
    assert far.items("/rdma/mr/list", "uroce0") == {}
    assert_done(near.run_flow(FAR, "write", count=10, verify=1), 10)
