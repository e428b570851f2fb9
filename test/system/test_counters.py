# SPDX-License-Identifier: BSD-3-Clause
"""Counters are exact, and stay so while many lcores write and many clients read."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import sanitizers

from .support import (FAR, LONG_ACK_TIMEOUT, TRAFFIC, assert_done, assert_ends_agree, deltas, drops,
                      mirrored, traffic)

# The byte counters count from the IP header through the ICRC.
IP_UDP_BTH_ICRC = 20 + 8 + 12 + 4
RETH, AETH, ATOMIC_ETH, ATOMIC_ACK_ETH = 16, 4, 28, 8
LCORES = 4


@pytest.mark.parametrize("op, size, request_bytes, reply_bytes, executed", [
    ("send", 61, 64, AETH, "rdma_recvs"),
    ("write", 64, RETH + 64, AETH, "rx_write_requests"),
    ("read", 64, RETH, AETH + 64, "rx_read_requests"),
    ("fetch_add", 8, ATOMIC_ETH, AETH + ATOMIC_ACK_ETH, "rx_atomic_requests"),
    ("cmp_swap", 8, ATOMIC_ETH, AETH + ATOMIC_ACK_ETH, "rx_atomic_requests"),
])
def test_each_op_moves_its_own_counters_and_no_others(
    pair, op, size, request_bytes, reply_bytes, executed
):
    flow = pair.add_flow(FAR, op, size=size, count=100, depth=1, timeout=LONG_ACK_TIMEOUT)
    pair.wait_flow(flow, "ready")
    assert_ends_agree(pair, pair, "uroce1")
    near, far = pair.stats("uroce0"), pair.stats("uroce1")
    pair.ask("/rdma/flow/start", flow)
    assert_done(pair.wait_flow(flow), 100)

    requests, replies = (100 * (IP_UDP_BTH_ICRC + n) for n in (request_bytes, reply_bytes))
    packets = {"sent_pkts": 100, "rcvd_pkts": 100}
    assert deltas(near, pair.stats("uroce0")) == {
        **packets, "sent_bytes": requests, "rcvd_bytes": replies,
        **({"rdma_sends": 100} if op == "send" else {})}
    assert deltas(far, pair.stats("uroce1")) == {
        **packets, "sent_bytes": replies, "rcvd_bytes": requests, executed: 100}
    [qp] = pair.qps().values()
    assert traffic(qp) == [100, 100, requests, replies]


def read_flat_out(client, device, finished):
    """Reads counters until `finished`. None may fall. Returns how many values sent_pkts had."""
    last, seen = client.stats(device), set()
    while not finished.is_set():
        now = client.stats(device)
        assert {name: value for name, value in now.items() if value < last[name]} == {}
        seen.add(now["sent_pkts"])
        last = now
    return len(seen)


def run_under_four_readers(near, ends, flow):
    finished = threading.Event()
    with ThreadPoolExecutor(4) as pool:
        readers = [pool.submit(read_flat_out, uroce.connect(), device, finished)
                   for uroce, device in 2 * ends]
        try:
            near.ask("/rdma/flow/start", flow)
            report = near.wait_flow(flow, timeout=90)
        finally:
            finished.set()
    assert all(reader.result() > 1 for reader in readers)
    return report


def check_sums(near, far, far_device, count, **parameters):
    count //= sanitizers.slowdown()
    ends = [(near, "uroce0"), (far, far_device)]
    flow = near.add_flow(FAR, "write", qps=64, count=count, timeout=LONG_ACK_TIMEOUT, **parameters)
    near.wait_flow(flow, "ready")
    assert_ends_agree(near, far, far_device)
    before = [uroce.stats(device) for uroce, device in ends]
    assert_done(run_under_four_readers(near, ends, flow), count)
    assert_ends_agree(near, far, far_device)

    after = [uroce.stats(device) for uroce, device in ends]
    near_deltas, far_deltas = map(deltas, before, after)
    assert near_deltas["sent_pkts"] == far_deltas["rx_write_requests"] == count
    assert near_deltas["sent_bytes"] == count * (IP_UDP_BTH_ICRC + RETH + 64)
    assert traffic(near_deltas) == mirrored(far_deltas)
    for (uroce, device), totals, change in zip(ends, after, (near_deltas, far_deltas)):
        assert drops(totals) == {}
        shares = [uroce.stats(device, lcore=lcore) for lcore in range(LCORES)]
        assert {name: sum(share[name] for share in shares) for name in totals} == totals
        qps = uroce.qps(device).values()
        assert sorted(qp["lcore"] for qp in qps) == sorted(16 * list(range(LCORES)))
        assert [sum(qp[name] for qp in qps) for name in TRAFFIC] == traffic(change)
        # The first lcore also has the connection manager's packets.
        for lcore in range(1, LCORES):
            owned = [qp for qp in qps if qp["lcore"] == lcore]
            assert [sum(qp[name] for qp in owned) for name in TRAFFIC] == traffic(shares[lcore])

    near.ask("/rdma/flow/del", flow)
    for (uroce, device), totals in zip(ends, after):
        assert all(change > 0 for change in deltas(totals, uroce.stats(device)).values())


@pytest.mark.threads
@pytest.mark.parametrize("placement", [{}, {"lcore": 0, "peer_lcore": 2}],
                         ids=["a queue for each lcore", "handed over"])
def test_counters_add_up_with_four_lcores_64_qps_and_four_readers(start, placement):
    uroce = start("--pair", lcores=LCORES)
    check_sums(uroce, uroce, "uroce1", 2_000_000, **placement)


def test_counters_add_up_with_four_lcores_behind_one_af_packet_queue(start_near, start_far):
    far, near = start_far("--listen", lcores=LCORES), start_near(lcores=LCORES)
    # 64 QPs of this depth fit the port's ring, which would otherwise lose frames.
    check_sums(near, far, "uroce0", 100_000, depth=4)
