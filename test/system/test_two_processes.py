# SPDX-License-Identifier: BSD-3-Clause
"""Every operation between two processes, on each kind of link."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import Uroce, eventually

from .support import (ATOMICS, FAR, NEAR, assert_done, drops, mirrored, moved, on_memif, on_veth,
                      traffic, wait_until_freed)

LINK_MTU = {1024: 1500, 4096: 4200}
SIZES = {
    "0": lambda mtu: 0,
    "1": lambda mtu: 1,
    "mtu-1": lambda mtu: mtu - 1,
    "mtu": lambda mtu: mtu,
    "mtu+1": lambda mtu: mtu + 1,
    "1MiB": lambda mtu: 1 << 20,
}
EXECUTED_AS = {
    "send": "rdma_recvs",
    "pingpong": "rdma_recvs",
    "write": "rx_write_requests",
    "read": "rx_read_requests",
    "fetch_add": "rx_atomic_requests",
    "cmp_swap": "rx_atomic_requests",
}


@pytest.fixture(scope="module", ids=lambda param: f"{param[0]}-{param[1]}",
                params=[(link, mtu) for link in ("af_packet", "memif") for mtu in LINK_MTU])
def ends(request):
    link, mtu = request.param
    with ExitStack() as stack:
        if link == "memif":
            socket = Path(stack.enter_context(tempfile.TemporaryDirectory()), "memif")
            near_port, far_port = on_memif(socket, "client"), on_memif(socket, "server")
        else:
            namespace = stack.enter_context(request.getfixturevalue("new_namespace")())
            namespace.veth("near", "far", LINK_MTU[mtu])
            near_port, far_port = on_veth(namespace, "near"), on_veth(namespace, "far")
        options = ["--mtu", LINK_MTU[mtu], "--listen", "--addr"]
        far = stack.enter_context(Uroce(*options, f"{FAR}/24", **far_port))
        near = stack.enter_context(Uroce(*options, f"{NEAR}/24", **near_port))
        yield near, far, mtu


def counters_at_rest(near, far):
    """Frames that a port lost count as arrived, so that they fail only the test that lost them."""
    def at_rest():
        both = near.stats(), far.stats()
        calm = all(sender["sent_pkts"] == receiver["rcvd_pkts"] + receiver["port_missed_pkts"]
                   for sender, receiver in (both, reversed(both)))
        return calm and both

    return eventually(at_rest, "every packet that was sent to be counted at the other end", 5)


def check_verified_flow(near, far, mtu, op, size):
    count = 5 if size > 65536 else 300
    flow = near.add_flow(FAR, op, size=size, count=count, verify=1)
    try:
        assert near.wait_flow(flow, "ready")["state"] == "ready"
        before = counters_at_rest(near, far)
        near.ask("/rdma/flow/start", flow)
        report = near.wait_flow(flow)
        assert_done(report, count)
        assert report["bytes"] == count * size

        near_moved, far_moved = map(moved, before, counters_at_rest(near, far))
        [(near_qpn, near_qp)], [(far_qpn, far_qp)] = near.qps().items(), far.qps().items()
        assert (near_qp["peer"], near_qp["peer_qpn"]) == (FAR, far_qpn)
        assert (far_qp["peer"], far_qp["peer_qpn"]) == (NEAR, near_qpn)
        # A port that drops can lose the responses to a long read, if the reader is held up.
        missed = near_moved.get("port_missed_pkts", 0)
        assert far_moved.get("port_missed_pkts", 0) == 0
        assert missed == 0 or (op == "read" and size > 65536)
        assert far_qp["sent_pkts"] == near_qp["rcvd_pkts"] + missed
        if missed == 0:
            assert traffic(near_moved) == mirrored(far_moved), (near_moved, far_moved)
            assert traffic(near_qp) == mirrored(far_qp)

        assert drops(near_moved) == drops(far_moved) == {}
        # A verifying QP may add two messages of its own, each of one packet.
        assert count <= far_moved[EXECUTED_AS[op]] <= count + 2
        source = far_qp if op == "read" else near_qp
        assert source["sent_pkts"] >= count * max(1, -(-size // mtu))
    finally:
        near.ask("/rdma/flow/del", flow)
        wait_until_freed(near)
        wait_until_freed(far)


@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize("op", ["send", "write", "read", "pingpong"])
def test_data_arrives_intact_and_both_ends_count_the_same(ends, op, size):
    near, far, mtu = ends
    check_verified_flow(near, far, mtu, op, SIZES[size](mtu))


@pytest.mark.parametrize("op", ATOMICS)
def test_atomics_return_the_right_values(ends, op):
    check_verified_flow(*ends, op, 8)


def test_many_large_reads_in_both_directions_at_once(ends):
    near, far, _ = ends
    flows = [(end, end.start_flow(to, "read", size="256K", count=64, qps=4, verify=1))
             for end, to in ((near, FAR), (far, NEAR))]
    for end, flow in flows:
        assert_done(end.wait_flow(flow), 64)
    for end, flow in flows:
        end.ask("/rdma/flow/del", flow)
    wait_until_freed(near)
    wait_until_freed(far)
