# SPDX-License-Identifier: BSD-3-Clause
"""Every operation between two processes, on each kind of link."""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import pytest

from harness import Uroce, eventually

from .support import (ATOMICS, FAR, LONG_ACK_TIMEOUT, NEAR, add_ready_flow, assert_done, deltas,
                      drops, frozen, mirrored, on_memif, on_veth, traffic, wait_until_freed)

LINK_MTU = {1024: 1500, 4096: 4200}
# For each RoCE MTU, an af_packet ring of 4 MiB with twice the room that a read of 1 MiB needs.
RING = {1024: {"framesz": 2048, "framecnt": 2048}, 4096: {"framesz": 8192, "framecnt": 512}}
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
            near_port, far_port = (on_veth(namespace, end, **RING[mtu]) for end in ("near", "far"))
        options = ["--mtu", LINK_MTU[mtu], "--listen", "--addr"]
        far = stack.enter_context(Uroce(*options, f"{FAR}/24", **far_port))
        near = stack.enter_context(Uroce(*options, f"{NEAR}/24", **near_port))
        yield near, far, mtu


def counters_at_rest(near, far):
    """Both ends' counters, once nothing is in flight.

    Frames that a port lost count as arrived, so that they fail only the test that lost them.
    """
    def at_rest():
        both = near.stats(), far.stats()
        agree = all(sender["sent_pkts"] == receiver["rcvd_pkts"] + receiver["port_missed_pkts"]
                    for sender, receiver in (both, reversed(both)))
        return agree and both

    return eventually(at_rest, "every packet that was sent to be counted at the other end", 5)


def check_verified_flow(near, far, mtu, op, size):
    is_long = size > 65536
    count = 5 if is_long else 300
    # Nothing paces read responses, so af_packet loses those that overflow its ring while the
    # requester waits for a CPU. One long read at a time fits, unless a timeout repeats the read.
    one_at_a_time = {"depth": 1, "timeout": LONG_ACK_TIMEOUT} if op == "read" and is_long else {}
    flow = near.add_flow(FAR, op, size=size, count=count, verify=1, **one_at_a_time)
    try:
        assert near.wait_flow(flow, "ready")["state"] == "ready"
        before = counters_at_rest(near, far)
        near.ask("/rdma/flow/start", flow)
        report = near.wait_flow(flow)
        assert_done(report, count)
        assert report["bytes"] == count * size

        near_deltas, far_deltas = map(deltas, before, counters_at_rest(near, far))
        [(near_qpn, near_qp)], [(far_qpn, far_qp)] = near.qps().items(), far.qps().items()
        assert (near_qp["peer"], near_qp["peer_qpn"]) == (FAR, far_qpn)
        assert (far_qp["peer"], far_qp["peer_qpn"]) == (NEAR, near_qpn)
        assert traffic(near_deltas) == mirrored(far_deltas), (near_deltas, far_deltas)
        assert traffic(near_qp) == mirrored(far_qp)

        assert drops(near_deltas) == drops(far_deltas) == {}
        # A verifying QP may add two messages of its own, each of one packet.
        assert count <= far_deltas[EXECUTED_AS[op]] <= count + 2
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


def test_read_responses_that_overflow_the_ring_are_counted_and_asked_for_again(
        start_near, start_far):
    responses, ring_frames = 1024, 512
    far, near = start_far("--listen"), start_near()
    flow = add_ready_flow(near, "read", size=responses * 1024, mtu=1024, count=1, timeout=18)
    sent_before = counters_at_rest(near, far)[1]["sent_pkts"]
    with ExitStack() as near_frozen:
        with frozen(far):
            near.ask("/rdma/flow/start", flow)
            eventually(lambda: near.qps().popitem()[1]["sent_pkts"], "the request to leave")
            near_frozen.enter_context(frozen(near))
        eventually(lambda: far.stats()["sent_pkts"] >= sent_before + responses, "the responses")
    assert_done(near.wait_flow(flow), 1)
    missed = counters_at_rest(near, far)[0]["port_missed_pkts"]
    [near_qp], [far_qp] = near.qps().values(), far.qps().values()
    assert far_qp["sent_pkts"] - near_qp["rcvd_pkts"] == missed >= responses - ring_frames


def test_many_large_reads_complete_in_both_directions_at_once(ends):
    near, far, _ = ends
    flows = [(end, end.start_flow(to, "read", size="256K", count=64, qps=4, verify=1))
             for end, to in ((near, FAR), (far, NEAR))]
    for end, flow in flows:
        assert_done(end.wait_flow(flow), 64)
    for end, flow in flows:
        end.ask("/rdma/flow/del", flow)
    wait_until_freed(near)
    wait_until_freed(far)
