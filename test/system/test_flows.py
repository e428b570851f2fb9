# SPDX-License-Identifier: BSD-3-Clause
"""The life of a flow, and what each of its parameters does."""

import time

import pytest

from harness import eventually

from .support import FAR, NEAR, OPS, assert_done, deltas, wait_for_messages, wait_until_freed


def test_a_flow_waits_to_be_started_and_reports_its_run(pair):
    flow = pair.add_flow(FAR, "send", size="0x1K", count=1000)
    assert pair.wait_flow(flow, "ready")["messages"] == 0
    assert pair.ask("/rdma/flow/start", flow) == {"flows": 1}
    report = pair.wait_flow(flow)
    assert_done(report, 1000)
    assert report["bytes"] == 1000 * 1024
    assert 0 < report["lat_p50_ns"] <= report["lat_p99_ns"] <= report["lat_max_ns"]
    assert report["lat_max_ns"] <= report["elapsed_ns"]


@pytest.mark.parametrize("op", OPS)
@pytest.mark.parametrize("qps, count", [(7, 1000), (7, 3)])
def test_count_is_over_all_qps(pair, op, qps, count):
    flow = pair.start_flow(FAR, op, qps=qps, count=count, verify=1)
    assert_done(pair.wait_flow(flow), count)
    assert len(pair.qps("uroce0")) == len(pair.qps("uroce1")) == qps


@pytest.mark.parametrize("op", ["send", "write", "read"])
@pytest.mark.parametrize("parameters", [
    {"mtu": 256}, {"mtu": 512}, {"mtu": 2048}, {"depth": 1}, {"depth": 1024},
    {"buffer": 100}, {"buffer": 5000}, {"buffer": "16M"}, {"qps": 3, "buffer": 5000},
], ids=str)
def test_data_verifies_whatever_the_parameters(pair, op, parameters):
    assert_done(pair.run_flow(FAR, op, size=4999, count=2000, verify=1, **parameters), 2000)


def test_mtu_sets_the_number_of_packets(pair):
    flow = pair.start_flow(FAR, "write", size=1025, mtu=256, count=10, timeout=20)
    assert_done(pair.wait_flow(flow), 10)
    assert [qp["sent_pkts"] for qp in pair.qps().values()] == [50]


def test_atomics_are_always_eight_bytes(pair):
    assert pair.run_flow(FAR, "fetch_add", size="4K", count=10)["bytes"] == 80


@pytest.mark.parametrize("op", OPS)
def test_a_done_flow_runs_again_from_zero(pair, op):
    flow = pair.add_flow(FAR, op, count=500, qps=2, verify=1)
    for run in (1, 2, 3):
        pair.ask("/rdma/flow/start", flow)
        assert_done(pair.wait_flow(flow), 500)
        assert sum(qp["sent_pkts"] for qp in pair.qps().values()) >= run * 500


def test_stop_ends_an_endless_flow_with_every_message_counted(pair):
    before = pair.stats("uroce1")
    flow = pair.start_flow(FAR, "write")
    wait_for_messages(pair, flow)
    assert pair.flow(flow)["state"] == "running"
    assert pair.ask("/rdma/flow/stop", "all") == {"flows": 1}
    report = pair.wait_flow(flow)
    assert_done(report, deltas(before, pair.stats("uroce1"))["rx_write_requests"])


def test_seconds_ends_the_flow_no_sooner(pair):
    began = time.monotonic()
    report = pair.run_flow(FAR, "write", seconds=0.3)
    assert report["state"] == "done" and report["messages"] > 0
    assert 0.3e9 <= report["elapsed_ns"] <= (time.monotonic() - began) * 1e9


@pytest.mark.parametrize("qps", [1, 4])
def test_rate_limits_all_qps_of_a_flow_together(pair, qps):
    report = pair.run_flow(FAR, "write", rate=200, count=60, qps=qps)
    assert_done(report, 60)
    assert report["elapsed_ns"] >= (60 - qps) / 200 * 1e9


@pytest.mark.parametrize("lcore, peer_lcore", [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_each_end_runs_where_it_is_told(pair, lcore, peer_lcore):
    flow = pair.start_flow(FAR, "pingpong", count=100, lcore=lcore, peer_lcore=peer_lcore)
    assert_done(pair.wait_flow(flow), 100)
    placed = [qp["lcore"] for device in ("uroce0", "uroce1") for qp in pair.qps(device).values()]
    assert placed == [lcore, peer_lcore]


@pytest.mark.parametrize("lcores", [2, 3, 5])
def test_a_pair_steers_each_frame_to_its_lcore(start, lcores):
    uroce = start("--pair", lcores=lcores)
    flows = [uroce.add_flow(FAR, op, size=4999, count=50, verify=1, lcore=near, peer_lcore=far)
             for near in range(lcores) for far in range(lcores) for op in ("send", "read")]
    for flow in flows:
        uroce.wait_flow(flow, "ready")
    uroce.ask("/rdma/flow/start", "all")
    for flow in flows:
        assert_done(uroce.wait_flow(flow), 50)
    for device in ("uroce0", "uroce1"):
        assert uroce.stats(device, group="poll")["handoff_pkts"] == 0


@pytest.mark.parametrize("lcores, options", [
    (1, ["--rxd", 1]), (1, ["--total-num-mbufs", 1024]), (17, ["--rxd", 64]),
], ids=str)
def test_a_pair_works_at_its_limits(start, lcores, options):
    uroce = start("--pair", *options, lcores=lcores, memory=1024)
    assert_done(uroce.run_flow(FAR, "read", size=20000, count=100, qps=lcores, verify=1), 100)


def test_the_ends_of_a_pair_take_different_lcores(pair):
    pair.wait_flow(pair.add_flow(FAR, "write"), "ready")
    [near], [far] = pair.qps("uroce0").values(), pair.qps("uroce1").values()
    assert near["lcore"] != far["lcore"]


@pytest.mark.parametrize("op", OPS)
def test_a_flow_to_the_devices_own_address_is_looped_back(pair, op):
    flow = pair.start_flow(NEAR, op, size=5000, count=200, qps=2, verify=1)
    assert_done(pair.wait_flow(flow), 200)
    assert [qp["peer"] for qp in pair.qps("uroce0").values()] == 4 * [NEAR]
    assert pair.qps("uroce1") == {}


@pytest.mark.parametrize("moment", ["connecting", "ready", "running"])
def test_del_frees_both_ends(pair, moment):
    flow = pair.add_flow(FAR, "send", qps=100)
    if moment != "connecting":
        pair.wait_flow(flow, "ready")
        eventually(lambda: len(pair.qps("uroce1")) == 100, "the far end's QPs")
    if moment == "running":
        pair.ask("/rdma/flow/start", flow)
        wait_for_messages(pair, flow)
    assert pair.ask("/rdma/flow/del", flow) == {"flows": 1}
    assert pair.items("/rdma/flow/list") == {}
    wait_until_freed(pair, "uroce0")
    wait_until_freed(pair, "uroce1")
    assert pair.add_flow(FAR, "send") > flow


def test_del_gives_back_all_the_memory(start):
    uroce = start("--pair")

    def allocations_after_a_flow():
        assert_done(uroce.run_flow(FAR, "send", qps=50, size="64K", count=50), 50)
        wait_until_freed(uroce, "uroce0")
        wait_until_freed(uroce, "uroce1")
        return allocations()

    def allocations():
        return uroce.ask("/eal/heap_info", 0)["Alloc_count"]

    first = allocations_after_a_flow()  # tables that are made on first use stay
    for _ in range(5):
        allocations_after_a_flow()
    eventually(lambda: allocations() <= first, "the heap to be as it was")


@pytest.mark.parametrize("op", ["write", "read", "fetch_add"])
def test_a_bad_key_fails_the_flow_and_is_counted_at_both_ends(pair, op):
    near, far = pair.stats("uroce0"), pair.stats("uroce1")
    report = pair.wait_flow(pair.start_flow(FAR, op, count=10, fault="bad_key"))
    assert (report["state"], report["messages"]) == ("failed", 0)
    assert report["errors"] > 0 and "access" in report["reason"].lower()
    assert deltas(near, pair.stats("uroce0"))["req_remote_access_errors"] == 1
    assert deltas(far, pair.stats("uroce1"))["resp_remote_access_errors"] == 1


def test_no_receive_fails_the_flow_after_exactly_the_allowed_tries(pair):
    near, far = pair.stats("uroce0"), pair.stats("uroce1")
    flow = pair.start_flow(FAR, "send", count=1, fault="no_receive", rnr_retry=2)
    report = pair.wait_flow(flow)
    assert (report["state"], report["messages"], report["errors"]) == ("failed", 0, 1)
    assert "rnr" in report["reason"].lower() or "receive" in report["reason"].lower()
    near, far = deltas(near, pair.stats("uroce0")), deltas(far, pair.stats("uroce1"))
    assert near["rcvd_rnr_err"] == far["send_rnr_err"] == far["out_of_buffer"] == 3
    assert near["retry_rnr_exceeded_err"] == 1


def test_no_receive_with_endless_retries_waits_and_can_be_deleted(pair):
    flow = pair.start_flow(FAR, "send", count=1, fault="no_receive")
    eventually(lambda: [qp for qp in pair.qps().values() if qp["rcvd_rnr_err"] > 8], "RNR NAKs")
    assert pair.flow(flow)["state"] == "running"
    assert all(qp["stalled_rnr_ns"] > 0 for qp in pair.qps().values())
