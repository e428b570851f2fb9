# SPDX-License-Identifier: BSD-3-Clause
"""Each kind of failure has its own event at each end that can know, which outlasts the QP."""

import time

from harness import eventually

from .support import (FAR, LONG_ACK_TIMEOUT, NEAR, NOBODY, assert_done, wait_for_messages,
                      wait_until_freed)


def assert_event(uroce, reason, *words, device="uroce0"):
    """Waits until the device has no QP left. Checks the device's only event, and returns it."""
    wait_until_freed(uroce, device)
    [event] = uroce.items("/rdma/events", device).values()
    assert event["reason"] == reason, event
    assert all(word in event["detail"] for word in words), event
    assert not event["detail"].endswith("...")
    assert event["pid"] == uroce.process.pid
    assert uroce.ask("/rdma/info", device)["started"] <= event["time"] <= time.time() * 1000
    return event


def test_a_flow_that_goes_well_leaves_no_event(start):
    uroce = start("--pair")
    report = uroce.run_flow(FAR, "send", qps=4, count=1000, verify=1, timeout=LONG_ACK_TIMEOUT)
    assert_done(report, 1000)
    for device in ("uroce0", "uroce1"):
        wait_until_freed(uroce, device)
        assert uroce.items("/rdma/events", device) == {}


def test_a_wrong_address_is_logged_as_no_arp_reply(start):
    uroce = start("--pair")
    assert uroce.run_flow(NOBODY, "write", count=1)["state"] == "failed"
    assert_event(uroce, "no_arp_reply", NOBODY, "ARP", "address")


def test_a_wrong_mtu_is_logged_at_both_ends(start_near, start_far):
    far, near = start_far("--listen"), start_near("--mtu", 4200)
    assert near.run_flow(FAR, "write", count=1, mtu=4096)["state"] == "failed"
    assert_event(near, "wrong_mtu", FAR, "MTU")
    assert_event(far, "wrong_mtu", NEAR, "MTU", "1500")


def test_a_wrong_key_is_logged_at_both_ends(start):
    uroce = start("--pair")
    flow = uroce.start_flow(FAR, "write", count=1, fault="bad_key")
    report = uroce.wait_flow(flow)
    [(qpn, qp)] = uroce.qps().items()
    info = uroce.ask("/rdma/qp/info", "uroce0", qpn=qpn)
    uroce.ask("/rdma/flow/del", flow)
    event = assert_event(uroce, "remote_access", FAR, "key")
    assert (event["qpn"], event["reason"], event["detail"]) == (qpn, info["reason"], info["detail"])
    assert report["reason"] == event["detail"]
    theirs = assert_event(uroce, "access_denied", NEAR, "key", "no region", device="uroce1")
    assert theirs["qpn"] == qp["peer_qpn"]


def test_a_dead_peer_is_logged_as_peer_silent(start_near, start_far):
    far, near = start_far("--listen"), start_near()
    flow = near.start_flow(FAR, "write", rate=1000, retry=1)
    wait_for_messages(near, flow)
    far.kill()
    assert near.wait_flow(flow)["state"] == "failed"
    near.ask("/rdma/flow/del", flow)
    assert_event(near, "peer_silent", FAR, "stopped answering")


def test_a_receiver_without_buffers_is_logged_at_both_ends(start):
    uroce = start("--pair")
    report = uroce.run_flow(FAR, "send", count=1, fault="no_receive", rnr_retry=2)
    assert report["state"] == "failed"
    assert_event(uroce, "peer_not_ready", FAR, "no receive buffer")
    assert_event(uroce, "no_receive", NEAR, "no receive buffer", device="uroce1")


def test_many_events_come_in_pages_each_once_and_in_order(start):
    uroce = start("--pair")
    for _ in range(300):
        uroce.start_flow(FAR, "write", count=1, fault="bad_key")
    eventually(lambda: all(report["state"] == "failed"
                           for report in uroce.items("/rdma/flow/list").values()), "all to fail")
    assert list(uroce.items("/rdma/events", "uroce0")) == [str(n) for n in range(1, 301)]
