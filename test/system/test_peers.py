# SPDX-License-Identifier: BSD-3-Clause
"""Peers that die, that were never there, and that ask for too much."""

import pytest

from harness import eventually

from .support import FAR, NEAR, NOBODY, assert_done, wait_for_messages, wait_until_freed


def assert_failed(report, *words):
    """The flow has failed, with a reason that has one of the words."""
    assert report["state"] == "failed", report
    assert any(word in report["reason"].lower() for word in words), report["reason"]


@pytest.mark.parametrize("op", ["write", "read", "pingpong"])
def test_a_killed_peer_fails_the_flow_with_a_reason(start_near, start_far, op):
    far, near = start_far("--listen"), start_near()
    flow = near.start_flow(FAR, op, timeout=14, retry=3)
    wait_for_messages(near, flow)
    far.kill()
    report = near.wait_flow(flow)
    assert_failed(report, "retr", "answer")
    assert report["errors"] > 0


def test_a_peer_that_dies_between_runs_gets_exactly_the_allowed_tries(start_near, start_far):
    far, near = start_far("--listen"), start_near()
    flow = near.add_flow(FAR, "write", count=1, timeout=10, retry=3)
    near.wait_flow(flow, "ready")
    far.kill()
    near.ask("/rdma/flow/start", flow)
    assert_failed(near.wait_flow(flow), "retr")
    [(qpn, qp)] = near.qps().items()
    assert (qp["sent_pkts"], qp["retransmitted_pkts"], qp["rcvd_pkts"]) == (4, 3, 0)
    assert near.stats()["retry_exceeded_err"] == 1
    assert near.ask("/rdma/qp/info", "uroce0", qpn=qpn)["reason"]


def test_a_peer_that_exits_fails_the_flow_with_a_reason(start_near, start_far):
    far, near = start_far("--listen"), start_near()
    flow = near.start_flow(FAR, "write", rate=100)
    wait_for_messages(near, flow)
    far.stop()
    assert_failed(near.wait_flow(flow), "disconnect", "closed")


def test_a_requester_that_exits_frees_its_peers_qps(start_near, start_far):
    far, near = start_far("--listen"), start_near()
    wait_for_messages(near, near.start_flow(FAR, "send", qps=8, rate=1000))
    near.stop()
    wait_until_freed(far)


def test_a_peer_that_was_never_there_fails_the_flow_and_no_other(start_near, start_far):
    start_far("--listen")
    near = start_near()
    lost = near.start_flow(NOBODY, "write", count=1)
    assert_done(near.run_flow(FAR, "write", count=100, verify=1), 100)
    assert_failed(near.wait_flow(lost), NOBODY)


def test_a_restarted_peer_is_reached_again(start_near, start_far):
    far, near = start_far("--listen"), start_near()
    assert_done(near.run_flow(FAR, "write", count=10), 10)
    far.kill()
    start_far("--listen")
    assert_done(near.run_flow(FAR, "write", count=10, verify=1), 10)


@pytest.mark.parametrize("options", [[], ["--listen=198.51.100.0/24"], ["--listen=192.0.2.2/31"]],
                         ids=["not listening", "another network", "the next prefix"])
def test_an_unwanted_request_is_rejected(start_near, start_far, options):
    far = start_far(*options)
    assert_failed(start_near().run_flow(FAR, "write", count=1), "reject", "refus", "listen")
    assert far.qps() == {}


@pytest.mark.parametrize("prefix", ["192.0.2.0/24", f"{NEAR}/32"])
def test_a_request_from_within_the_prefix_is_accepted(start_near, start_far, prefix):
    start_far(f"--listen={prefix}")
    assert_done(start_near().run_flow(FAR, "write", count=10), 10)


def test_listen_qps_bounds_all_flows_together(start_near, start_far):
    far, near = start_far("--listen", "--listen-qps", 8), start_near()
    first = near.start_flow(FAR, "write", qps=5, count=10)
    assert_done(near.wait_flow(first), 10)
    assert_failed(near.run_flow(FAR, "write", qps=4, count=10), "qps")
    eventually(lambda: len(far.qps()) == 5, "the refused flow's QPs to go")
    assert_done(near.run_flow(FAR, "write", qps=3, count=10), 10)
    near.ask("/rdma/flow/del", first)
    wait_until_freed(far)
    assert_done(near.run_flow(FAR, "write", qps=8, count=10), 10)


def test_listen_memory_bounds_all_flows_together(start_near, start_far):
    far, near = start_far("--listen", "--listen-memory", "8M"), start_near()
    assert_failed(near.run_flow(FAR, "write", buffer="9M", count=10), "memory")
    first = near.start_flow(FAR, "write", buffer="5M", count=10)
    assert_done(near.wait_flow(first), 10)
    assert_failed(near.run_flow(FAR, "write", buffer="5M", count=10), "memory")
    near.ask("/rdma/flow/del", first)
    wait_until_freed(far)
    assert_done(near.run_flow(FAR, "write", buffer="5M", count=10), 10)


def test_listen_memory_covers_queues_as_well_as_buffers(start_near, start_far):
    start_far("--listen", "--listen-memory", "1M")
    assert_failed(start_near().run_flow(FAR, "send", qps=16, depth=16384, count=10), "memory")


def test_16384_qps_connect_by_default(start_near, start_far):
    far, near = start_far("--listen", memory=1024), start_near(memory=1024)
    flow = near.start_flow(FAR, "write", qps=16384, count=16384)
    assert_done(near.wait_flow(flow, timeout=60), 16384)
    assert len(far.qps()) == 16384
    assert far.stats()["rx_write_requests"] == 16384
    near.ask("/rdma/flow/del", flow)
    wait_until_freed(far)
