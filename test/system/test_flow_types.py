# SPDX-License-Identifier: BSD-3-Clause
"""Flows over UC and UD, and paced flows."""

import pytest

from harness import CommandError, eventually

from .support import FAR, assert_done, deltas, drops


@pytest.mark.parametrize("kind, op, size, packets", [
    ("uc", "write", 10000, 3), ("uc", "send", 10000, 3), ("uc", "pingpong", 64, 1),
    ("ud", "send", 4096, 1), ("ud", "pingpong", 64, 1)])
def test_unreliable_flows_arrive_and_draw_no_acknowledgement(pair, kind, op, size, packets):
    def total(device, name):
        return sum(qp[name] for qp in pair.items("/rdma/qp/list", device).values())

    for device in ("uroce0", "uroce1"):
        eventually(lambda: not pair.items("/rdma/qp/list", device), "earlier QPs to go")
    before = pair.stats("uroce1")
    flow = pair.start_flow(FAR, op, type=kind, size=size, count=100, qps=2)
    report = pair.wait_flow(flow)
    assert_done(report, 100)
    assert report["type"] == kind
    assert kind.upper() in {qp["type"] for qp in pair.items("/rdma/qp/list", "uroce0").values()}
    eventually(lambda: total("uroce1", "rcvd_pkts") == 100 * packets, "every packet")
    assert total("uroce0", "sent_pkts") == 100 * packets
    assert total("uroce1", "sent_pkts") == (100 if op == "pingpong" else 0)
    far = deltas(before, pair.stats("uroce1"))
    assert far["rx_write_requests" if op == "write" else "rdma_recvs"] >= 100
    assert drops(far) == {} and "unreliable_discards" not in far


@pytest.mark.parametrize("op, keys, cause", [
    ("read", {"type": "uc"}, "op"), ("write", {"type": "ud"}, "op"),
    ("send", {"type": "ud", "size": 4097}, "size"), ("send", {"type": "uc", "verify": 1}, "verify"),
    ("send", {"type": "xrc"}, "type"), ("send", {"pace": 0}, "pace")])
def test_parameters_that_a_qp_type_does_not_support_are_refused(pair, op, keys, cause):
    with pytest.raises(CommandError, match=cause):
        pair.add_flow(FAR, op, **keys)


@pytest.mark.parametrize("kind, op, sender", [
    ("rc", "write", "uroce0"), ("rc", "read", "uroce1"), ("uc", "write", "uroce0"),
    ("ud", "send", "uroce0")])
def test_a_paced_flow_takes_at_least_its_time(pair, kind, op, sender):
    before = pair.stats(sender)
    report = pair.wait_flow(pair.start_flow(FAR, op, type=kind, size="4K", count=300, pace=100))
    assert_done(report, 300)
    assert 100_000_000 in {pair.ask("/rdma/qp/info", sender, qpn=qpn)["rate"]
                           for qpn in pair.items("/rdma/qp/list", sender)}
    # A bit takes 10 ns, but a first burst is free.
    assert report["elapsed_ns"] >= 0.9 * 10 * 8 * report["bytes"]
    assert pair.stats(sender)["stalled_pacing_ns"] > before["stalled_pacing_ns"]
