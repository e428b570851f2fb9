# SPDX-License-Identifier: BSD-3-Clause
"""Losing one chosen frame moves exactly the counters that doc/faults.md predicts."""

import pytest

from .support import add_ready_flow, rerun_flow
from .test_impair import balanced_counters, changes, end_all

# These follow from the others, or are times.
DERIVED = ("sent_bytes", "rcvd_bytes", "stalled_timeout_ns", "sent_other_pkts", "rcvd_other_pkts")
TIMED_OUT = {"local_ack_timeout_err": 1, "completer_retry_err": 1}


@pytest.fixture
def pair(pair):
    yield pair
    end_all(pair)


def moved(uroce, before):
    return [{name: value for name, value in change.items() if name not in DERIVED}
            for change in changes(before, balanced_counters(uroce))]


def write_once(uroce, packets, device, **filters):
    flow = add_ready_flow(uroce, "write", size=packets * 1024, mtu=1024, count=1, timeout=17)
    before = balanced_counters(uroce)
    uroce.ask("/rdma/impair", device, loss=100, nth=1, **filters)
    rerun_flow(uroce, flow, 1)
    return moved(uroce, before)


def test_a_lost_last_packet_costs_a_timeout_and_the_message(pair):
    assert write_once(pair, 3, "uroce0", op="write_last") == [
        {"sent_pkts": 6, "rcvd_pkts": 1, "impair_lost": 1, "retransmitted_pkts": 3, **TIMED_OUT},
        {"sent_pkts": 1, "rcvd_pkts": 5, "duplicate_request": 2, "rx_write_requests": 1}]


def test_a_lost_ack_costs_a_timeout_and_a_duplicate(pair):
    assert write_once(pair, 1, "uroce1", op="ack") == [
        {"sent_pkts": 2, "rcvd_pkts": 1, "retransmitted_pkts": 1, **TIMED_OUT},
        {"sent_pkts": 2, "rcvd_pkts": 2, "impair_lost": 1, "duplicate_request": 1,
         "rx_write_requests": 1}]


def test_a_lost_cm_reply_costs_one_more_request_and_reply(pair):
    before = balanced_counters(pair)
    pair.ask("/rdma/impair", "uroce1", loss=100, nth=1, op="cm_rep")
    add_ready_flow(pair, "write")
    assert moved(pair, before) == [
        {"sent_pkts": 3, "rcvd_pkts": 1, "rdma_sends": 3, "rdma_recvs": 1},
        {"sent_pkts": 2, "rcvd_pkts": 3, "rdma_sends": 2, "rdma_recvs": 3, "impair_lost": 1}]


def test_nth_counts_the_frames_of_all_lcores(pair):
    flow = add_ready_flow(pair, "write", type="uc", qps=2, count=1000)
    for nth, lost in (1000, 1), (1001, 0):
        before = balanced_counters(pair)
        pair.ask("/rdma/impair", "uroce0", loss=100, op="write_only", nth=nth)
        rerun_flow(pair, flow, 1000)
        assert moved(pair, before)[0].get("impair_lost", 0) == lost
