# SPDX-License-Identifier: BSD-3-Clause
"""The groups' snapshots, and the counters that only a real port or a real loop can move."""

import time

import pytest

from harness import eventually

from .support import (FAR, LONG_ACK_TIMEOUT, assert_done, assert_ends_agree, deltas, drops, frozen,
                      send_frames, start_load, wait_for_more)
from .test_frames import BAD_FRAMES

RING_FRAMES = 512


def cache(uroce, group, **keys):
    return uroce.ask("/rdma/stats/lifespan", "uroce0", group=group, **keys)


@pytest.mark.parametrize("ms, refreshes", [(10_000, 1), (0, 25)])
def test_25_names_read_one_at_a_time_share_a_refresh_while_it_lives(start, ms, refreshes):
    uroce = start("--pair")
    names = uroce.items("/rdma/stats/desc", "uroce0", group="iw_stats")
    assert len(names) == 25
    assert cache(uroce, "iw_stats") == {"ms": 10, "refreshes": 0, "hits": 0}
    cache(uroce, "iw_stats", ms=ms)
    for name in names:
        assert uroce.telemetry.stats(group="iw_stats", name=name).keys() == {name}
    assert cache(uroce, "iw_stats") == {"ms": ms, "refreshes": refreshes, "hits": 25 - refreshes}
    assert cache(uroce, "hw_counters") == {"ms": 10, "refreshes": 0, "hits": 0}


def test_a_snapshot_serves_until_a_counter_is_enabled_or_the_lifespan_is_set(start):
    uroce = start("--pair")
    cache(uroce, "hw_counters", ms=10_000)
    start_load(uroce, rate=10_000)
    for discard in (lambda: uroce.ask("/rdma/stats/enable", "uroce0", "cc_rx_ce_pkts"),
                    lambda: cache(uroce, "hw_counters", ms=9_999)):
        snapshot = uroce.stats()
        wait_for_more(uroce, "port_xmit_packets", group="counters")
        assert uroce.stats() == snapshot
        discard()
        assert uroce.stats()["sent_pkts"] > snapshot["sent_pkts"]


def test_xstats_are_what_dpdk_itself_reports(start_near, start_far):
    far, near = start_far("--listen"), start_near()
    flow = near.start_flow(FAR, "write", count=100, timeout=LONG_ACK_TIMEOUT)
    assert_done(near.wait_flow(flow), 100)
    assert_ends_agree(near, far)
    xstats, counters = near.stats(group="xstats"), near.stats()
    assert xstats == near.ask("/ethdev/xstats", 0)
    assert xstats["tx_good_packets"] == counters["sent_pkts"] + counters["sent_other_pkts"] > 100


@pytest.mark.parametrize("options, sleeps", [([], True), (["--busy-poll"], False)])
def test_an_idle_lcore_counts_its_polls_and_its_sleeps(start, options, sleeps):
    uroce = start("--pair", *options)
    before = uroce.stats(group="poll")
    eventually(lambda: uroce.stats(group="poll")["empty_polls"] > before["empty_polls"], "a poll")
    time.sleep(0.1)
    idle = uroce.stats(group="poll")
    assert (idle["sleeps"] > 0) == sleeps
    assert idle["idle_cycles"] > before["idle_cycles"]
    assert_done(uroce.run_flow(FAR, "write", count=1000), 1000)
    busy = deltas(idle, uroce.stats(group="poll"))
    assert busy["busy_cycles"] > 0 and busy["polls"] > busy["empty_polls"]


@pytest.mark.parametrize("peer_lcore, handed_over", [(0, {}), (1, {"handoff_pkts": 100})])
def test_frames_for_another_lcore_are_counted_as_handed_over(
    start_near, start_far, peer_lcore, handed_over
):
    """The port's one queue is polled by the first lcore."""
    far, near = start_far("--listen", lcores=2), start_near()
    flow = near.add_flow(FAR, "write", count=100, peer_lcore=peer_lcore, timeout=LONG_ACK_TIMEOUT)
    near.wait_flow(flow, "ready")
    before = far.stats(group="poll", name="handoff_pkts")
    near.ask("/rdma/flow/start", flow)
    assert_done(near.wait_flow(flow), 100)
    assert deltas(before, far.stats(group="poll", name="handoff_pkts")) == handed_over


def test_frames_that_overflow_the_ring_are_missed(wire, start_far):
    far = start_far()
    with frozen(far):
        send_frames(wire, "near", bytes(BAD_FRAMES["another address"][1]), RING_FRAMES + 88)
    eventually(lambda: far.stats()["drop_not_ours"] >= RING_FRAMES, "the ring to be emptied")
    counters = far.stats()
    assert (counters["port_missed_pkts"], drops(counters)) == (88, {"drop_not_ours": RING_FRAMES})
    assert far.stats(group="iw_stats")["ipInDiscards"] == 88


def test_a_link_that_is_down_refuses_each_packet(wire, start_near, start_far):
    far, near = start_far("--listen"), start_near()
    flow = near.add_flow(FAR, "write", count=4, timeout=12, retry=0)
    near.wait_flow(flow, "ready")
    assert_ends_agree(near, far)
    for downs, state in ((1, "down"), (1, "up"), (2, "down")):
        wire.ip(f"link set near {state}")
        eventually(lambda: near.ask("/rdma/info", "uroce0")["state"] == state, f"link {state}")
        assert near.stats()["link_downed"] == near.stats(group="counters")["link_downed"] == downs
    near.ask("/rdma/flow/start", flow)
    assert near.wait_flow(flow)["state"] == "failed"
    assert near.stats()["send_err"] == 4
    assert near.stats(group="counters")["port_xmit_discards"] == 4
    assert near.stats(group="iw_stats")["ipOutDiscards"] == 4
    assert [qp["rcvd_pkts"] for qp in far.qps().values()] == [0]
