# SPDX-License-Identifier: BSD-3-Clause
"""Flows as a benchmark: sizes, warm-up, both directions, what arrived, and when a run ends."""

import json
import subprocess
import sys

import pytest

from harness import CommandError, eventually

from . import flooder
from .captures import captured, dissect
from .support import (FAR, LONG_ACK_TIMEOUT, NEAR, OPS, add_ready_flow, assert_done, on_veth,
                      replies, run, wait_for_messages, wait_until_freed)

SEND_FRAME = ("import socket, sys; socket.socket(socket.AF_PACKET, socket.SOCK_RAW)"
              ".sendto(sys.stdin.buffer.read(), ('near', 0))")


@pytest.fixture
def pair(pair):
    """The shared fixture waits only for RC QPs to go, and these tests count on the others too."""
    for device in ("uroce0", "uroce1"):
        eventually(lambda: not pair.items("/rdma/qp/list", device), "earlier QPs to go")
    return pair


@pytest.fixture
def impair(pair):
    yield lambda **keys: pair.ask("/rdma/impair", "uroce0", **keys)
    pair.ask("/rdma/impair", "uroce0", "off")


def arrivals(uroce, op, device="uroce1"):
    """Whole writes, or sends of one packet. rdma_recvs would count the CM's messages too."""
    if op == "write":
        return uroce.stats(device)["rx_write_requests"]
    return sum(qp["rcvd_pkts"] for qp in uroce.items("/rdma/qp/list", device).values())


def run_again(uroce, flow):
    uroce.ask("/rdma/flow/start", flow)
    return uroce.wait_flow(flow)


@pytest.mark.parametrize("op", ["send", "write", "read", "pingpong"])
@pytest.mark.parametrize("qps", [1, 7])
def test_a_list_of_sizes_is_taken_in_turn_in_each_run(pair, op, qps):
    flow = pair.add_flow(FAR, op, size="0,64,4K,70001", count=42, qps=qps, verify=1)
    for _ in range(2):
        report = run_again(pair, flow)
        assert_done(report, 42)
        assert report["bytes"] == 10 * (64 + 4096 + 70001) + 64
    assert (report["size"], report["sizes"]) == (70001, "0,64,4K,70001")


def test_a_datagrams_echo_has_its_size(pair):
    assert pair.run_flow(FAR, "pingpong", type="ud", size="1,1K", count=10)["bytes"] == 5125


def test_a_range_has_each_of_its_sizes_and_no_other(pair, tmp_path):
    flow = add_ready_flow(pair, "write", size="5-8", count=200, timeout=LONG_ACK_TIMEOUT)
    with captured(pair, tmp_path / "range.pcap"):
        report = run_again(pair, flow)
    sizes = [int(size) for size, in dissect(tmp_path / "range.pcap", "infiniband.reth.dmalen",
                                            only="infiniband.reth")]
    assert (set(sizes), sum(sizes), report["sizes"]) == ({5, 6, 7, 8}, report["bytes"], "5-8")


def test_sizes_may_be_typed_with_spaces(pair):
    reply = pair.telemetry.request(
        f"/rdma/flow/add,uroce0, Size = 64, 4k ,1M ,to={FAR},op=write,".encode())
    assert pair.flow(reply["id"])["sizes"] == "64,4K,1M"
    result = run("--pair", "-i", "--json", stdin="".join(
        f"flow add uroce0 to {FAR} op write {size} count 3\r\n"
        for size in ("size 64,4K,1M", "SIZE=64,  4k, 1m", "size 1-64K")) + "show flows\n")
    assert [(flow["sizes"], flow["count"]) for flow in replies(result)[-1]["items"].values()] == [
        ("64,4K,1M", 3), ("64,4K,1M", 3), ("1-64K", 3)]


@pytest.mark.parametrize("keys, cause", [
    ({"size": "4K-1"}, "backwards"), ({"size": "4,096"}, "comma"), ({"size": "1-"}, "not a num"),
    ({"size": "1-2,3"}, "not a num"), ({"size": "1,2-3"}, "not a num"), ({"size": "1,3G"}, "range"),
    ({"size": ",".join(25 * "1")}, "too long"), ({"size": "1,5K", "type": "ud"}, "one MTU"),
    ({"sport": 49151}, "sport"), ({"warmup": -1}, "warmup"), ({"both": 2}, "both")], ids=str)
def test_a_bad_value_is_refused_with_its_cause(pair, keys, cause):
    with pytest.raises(CommandError, match=cause):
        pair.add_flow(FAR, "send", **keys)


def test_the_longest_list_reaches_the_peer(pair):
    sizes = range(1, 25)
    report = pair.run_flow(FAR, "write", size=",".join(map(str, sizes)), count=24, both=1)
    assert (report["bytes"], report["reverse_bytes"]) == (2 * sum(sizes), sum(sizes))


def test_latencies_are_in_order_and_rc_loses_nothing(pair, impair):
    flow = add_ready_flow(pair, "write", count=2000, depth=4)
    impair(loss=1, seed=1)
    report = run_again(pair, flow)
    latencies = [report[f"lat_{name}_ns"] for name in ("p50", "p90", "p99", "p999", "max")]
    assert latencies == sorted(latencies) and 0 < latencies[0] < latencies[3]
    assert (report["received"], report["lost"]) == (2000, 0)


@pytest.mark.parametrize("kind, op, size", [
    ("ud", "send", 64), ("uc", "send", 64), ("uc", "write", 5000)])
def test_an_unreliable_flow_reports_what_the_peer_counted(pair, impair, kind, op, size):
    flow = add_ready_flow(pair, op, type=kind, size=size, count=400, qps=3)
    for loss in (25, 0):
        impair(loss=loss, seed=1)
        before = arrivals(pair, op)
        report = run_again(pair, flow)
        arrived = arrivals(pair, op) - before
        assert_done(report, 400)
        assert (report["received"], report["lost"]) == (arrived, 400 - arrived)
        assert (arrived < 350) if loss else (arrived == 400)


def test_losses_show_while_a_flow_runs(pair, impair):
    flow = add_ready_flow(pair, "send", type="ud", rate=2000)
    impair(loss=25, seed=1)
    pair.ask("/rdma/flow/start", flow)
    eventually(lambda: pair.flow(flow)["lost"] and pair.flow(flow)["received"], "a count")
    assert pair.flow(flow)["state"] == "running"


def test_messages_that_wait_on_another_lcore_never_seem_lost(pair):
    flow = pair.start_flow(FAR, "send", type="ud", lcore=0, peer_lcore=1)
    counts = set()
    eventually(lambda: counts.add(pair.flow(flow)["received"]) or len(counts) > 3, "three counts")
    assert pair.flow(flow)["lost"] == 0


def test_the_console_says_what_was_lost():
    output = run("--pair", "-i", stdin=(
        f"impair uroce0 loss 25 seed 1\nflow add uroce0 to {FAR} op send type ud count 1000\n"
        "start\nwait\n")).stdout
    [words] = [line.split() for line in output.splitlines() if " lost " in line]
    assert int(words[1]) + int(words[-1]) == 1000 and 150 < int(words[1]) < 350


@pytest.mark.full
def test_an_unreliable_flow_whose_peer_hears_nothing_fails(pair, impair):
    flow = add_ready_flow(pair, "send", type="ud", count=10)
    impair(loss=100)
    report = run_again(pair, flow)
    assert (report["state"], report["received"], report["lost"]) == ("failed", 0, 10)
    assert "stopped answering" in report["reason"]


@pytest.mark.parametrize("kind, op", [("rc", "write"), ("ud", "send")])
def test_a_warm_up_is_sent_and_not_counted(pair, kind, op):
    flow = add_ready_flow(pair, op, type=kind, warmup=0.02, count=10, verify=int(kind == "rc"))
    before = arrivals(pair, op)
    report = run_again(pair, flow)
    assert_done(report, 10)
    assert (report["bytes"], report["received"], report["lost"]) == (640, 10, 0)
    assert arrivals(pair, op) > before + 10


def test_a_flow_that_is_stopped_in_its_warm_up_has_counted_nothing(pair):
    before = pair.stats()["sent_pkts"]
    flow = pair.start_flow(FAR, "write", warmup=100, rate=1000, both=1)
    eventually(lambda: pair.stats()["sent_pkts"] > before + 50, "the warm-up's packets")
    pair.ask("/rdma/flow/stop", flow)
    assert_done(pair.wait_flow(flow), 0)


@pytest.mark.parametrize("op", OPS)
def test_both_directions_carry_the_count_in_each_run(pair, op):
    flow = pair.add_flow(FAR, op, size="100,5000", count=50, qps=2, both=1, verify=1)
    for _ in range(2):
        report = run_again(pair, flow)
        assert_done(report, 100)
        assert (report["reverse_messages"], report["received"]) == (50, 100)
        assert report["bytes"] == 2 * report["reverse_bytes"]
    assert list(pair.items("/rdma/flow/list")) == [str(flow)]


def test_both_directions_count_their_own_losses(pair, impair):
    flow = add_ready_flow(pair, "send", type="ud", count=400, both=1)
    impair(loss=10, seed=1)
    report = run_again(pair, flow)
    arrived = arrivals(pair, "send", "uroce0") + arrivals(pair, "send", "uroce1")
    assert_done(report, 800)
    assert report["received"] == arrived == 800 - report["lost"] < 800


def test_both_needs_no_listen_and_lets_no_other_flow_in(start_near, start_far):
    far, near = start_far("--listen", "--listen-qps", 4), start_near()
    flow = near.start_flow(FAR, "write", qps=2, both=1, rate=1000)
    eventually(lambda: near.flow(flow)["reverse_messages"], "messages from the peer")
    assert "not listening" in far.run_flow(NEAR, "write", count=1)["reason"]
    near.ask("/rdma/flow/stop", flow)
    report = near.wait_flow(flow)
    assert_done(report, far.stats()["rx_write_requests"] + near.stats()["rx_write_requests"])
    assert report["reverse_messages"] == near.stats()["rx_write_requests"]
    near.ask("/rdma/flow/del", flow)
    wait_until_freed(near)
    wait_until_freed(far)
    # The peer's limit covers the QPs of both directions.
    assert "--listen-qps" in near.run_flow(FAR, "write", qps=3, both=1, count=1)["reason"]
    assert_done(near.run_flow(FAR, "write", qps=2, both=1, count=2), 4)


def test_the_other_direction_comes_from_the_address_that_the_flow_went_to(wire, start, start_near):
    start("--addr", f"{FAR}/24,192.0.2.77/24", "--listen", **on_veth(wire, "far"))
    assert_done(start_near().run_flow("192.0.2.77", "send", type="uc", both=1, count=2), 4)


def test_both_directions_work_between_link_local_addresses(pair):
    to = pair.ask("/rdma/info", "uroce1")["link_local"]
    assert_done(pair.run_flow(to, "send", type="uc", both=1, count=2), 4)


@pytest.mark.parametrize("source, buffer, admitted", [(0, 4096, 1), (1, 4096, 0), (0, 8192, 0)],
                         ids=["awaited", "another_host", "a_larger_buffer"])
def test_without_listen_only_the_awaited_flow_back_is_admitted(
        wire, start, tmp_path, source, buffer, admitted):
    """The test plays the peer, which learns the number of uroce's process from its request."""
    def send(frame):
        subprocess.run([*wire.enter, sys.executable, "-IS", "-c", SEND_FRAME], check=True,
                       input=bytes.fromhex(mac.replace(":", "")) + flooder.OWN_MAC + frame)

    uroce = start("--addr", flooder.SUBNET, **on_veth(wire, "far"))
    mac, pcap = uroce.ask("/rdma/info", "uroce0")["mac"], tmp_path / "request.pcap"
    send(flooder.arp(0))
    with captured(uroce, pcap):
        flow = uroce.add_flow(flooder.TARGET + 1, "write", size=4096, buffer=4096, depth=1, both=1)
        eventually(lambda: uroce.stats()["rdma_sends"], "the request")
    process = int.from_bytes(pcap.read_bytes().partition(b"uro2")[2][4:12], "big")
    send(flooder.request(1, flooder.source_of(source), buffer, flooder.FOUR_SECONDS, 15,
                         flow_id=1 << 63 | process ^ flow))
    eventually(lambda: uroce.stats()["rdma_recvs"], "the request back")
    assert len(uroce.items("/rdma/mr/list", "uroce0")) == 1 + admitted


def test_a_failure_of_both_directions_has_its_reason(pair):
    report = pair.run_flow(FAR, "write", count=10, both=1, fault="bad_key")
    assert report["state"] == "failed" and "access" in report["reason"].lower()


def test_sport_is_the_source_port_at_both_ends(pair, tmp_path):
    kinds = {49152: ("rc", "read"), 50001: ("uc", "pingpong"), 65535: ("ud", "pingpong")}
    flows = [add_ready_flow(pair, op, type=kind, sport=port, count=2, qps=2,
                            timeout=LONG_ACK_TIMEOUT) for port, (kind, op) in kinds.items()]
    with captured(pair, tmp_path / "ports.pcap"):
        for flow in flows:
            assert_done(run_again(pair, flow), 2)
    assert set(dissect(tmp_path / "ports.pcap", "ip.src", "udp.srcport",
                       only="infiniband.bth.destqp != 1")) == {
        (source, str(port)) for source in (NEAR, FAR) for port in kinds}


def test_sport_is_refused_where_the_host_picks_the_port(namespace, start):
    uroce = start("--net", "127.0.0.2", enter=namespace.enter)
    with pytest.raises(CommandError, match="sport.*fixed"):
        uroce.add_flow("127.0.0.3", "write", sport=50000)


@pytest.mark.parametrize("kind, op", [("rc", "write"), ("rc", "read"), ("uc", "send")])
def test_a_timed_flow_posts_no_more_than_its_time_will_carry(pair, kind, op):
    # A message takes 21 ms, and the whole depth would take 2.7 s.
    report = pair.run_flow(FAR, op, type=kind, size="256K", pace=100, seconds=0.2)
    assert (report["state"], report["errors"], report["depth"]) == ("done", 0, 128)
    assert 0 < report["messages"] < 64


def test_a_slowly_paced_flow_begins_with_what_its_pace_will_carry(pair):
    # A message takes 8.7 ms. A depth of 16 KiB would post 15 at once.
    assert 0 < pair.run_flow(FAR, "write", size="1K", pace=1, seconds=0.001)["messages"] <= 6


def test_a_timed_unreliable_flow_queues_little(pair):
    flow = pair.start_flow(FAR, "write", type="uc", size="60K", pace=2000, seconds=1000)
    eventually(lambda: pair.flow(flow)["messages"] > 20, "some messages")
    [qpn] = [qpn for qpn, qp in pair.items("/rdma/qp/list", "uroce0").items() if qp["type"] == "UC"]
    assert pair.ask("/rdma/qp/info", "uroce0", qpn=qpn)["sends_queued"] <= 4


def test_a_timed_flow_reaches_its_depth(pair):
    flow = pair.start_flow(FAR, "write", size="16K", pace=1000, seconds=1000, depth=50)
    wait_for_messages(pair, flow)
    [qpn] = pair.qps()
    eventually(lambda: pair.ask("/rdma/qp/info", "uroce0", qpn=qpn)["sends_queued"] == 50,
               "a full queue")


@pytest.mark.full
def test_a_timed_flow_that_cannot_drain_fails(pair):
    report = pair.run_flow(FAR, "write", size="16M", pace=1, seconds=0.1)
    assert (report["state"], report["messages"]) == ("failed", 0)
    assert "still in flight" in report["reason"]


def test_a_timed_unreliable_flow_takes_back_what_has_not_left_and_can_run_again(pair):
    # The second message would take 134 s.
    flow = pair.start_flow(FAR, "send", type="uc", size="64,16M", pace=1, seconds=0.3)
    for _ in range(2):
        report = pair.wait_flow(flow)
        assert (report["state"], report["errors"], report["lost"]) == ("done", 0, 0)
        assert report["received"] == report["messages"] == 1
        pair.ask("/rdma/flow/start", flow)


@pytest.mark.full
@pytest.mark.parametrize("op", ["write", "read"])
def test_a_timed_flow_that_drains_slowly_is_done(pair, op):
    # Each QP's one message takes 4.2 s, and none completes sooner.
    assert_done(pair.run_flow(FAR, op, size="512K", qps=8, pace=1, seconds=0.1), 8)


@pytest.mark.parametrize("keys, depth, buffer", [
    ({}, 128, 8 << 20), ({"depth": 300, "qps": 2}, 300, 600 << 16),
    ({"depth": 4, "buffer": "64K"}, 4, 4 << 16), ({"buffer": "1M"}, 16, 1 << 20)], ids=str)
def test_verify_grows_the_buffer_to_keep_the_depth(pair, keys, depth, buffer):
    flow = pair.start_flow(FAR, "write", size="64K", verify=1, pace=2000, **keys)
    wait_for_messages(pair, flow)
    qpn = min(pair.qps())
    eventually(lambda: pair.ask("/rdma/qp/info", "uroce0", qpn=qpn)["sends_queued"] == depth,
               "a full queue")
    pair.ask("/rdma/flow/stop", flow)
    report = pair.wait_flow(flow)
    assert (report["state"], report["depth"], report["buffer"]) == ("done", depth, buffer)


def test_verify_lowers_a_default_depth_that_would_take_too_much_memory(pair):
    assert pair.flow(pair.add_flow(FAR, "write", size="4M", verify=1, count=1))["depth"] == 32


def test_json_has_a_line_for_each_period_and_its_rates_add_up(start):
    uroce = start("--pair", "--json", "--stats-period", 0.02)

    def periods():
        return [json.loads(line) for line in uroce.output.split("\n")[:-1]]

    def total(rate):
        return sum(rate(period) * period["period_ns"] / 1e9 for period in periods())

    eventually(periods, "the first period")
    flow = uroce.add_flow(FAR, "write", size=1000, count=200, rate=2000, timeout=LONG_ACK_TIMEOUT)
    for runs in (1, 2):
        assert_done(run_again(uroce, flow), 200)
        eventually(lambda: [last for last in periods()[-1]["flows"].values()
                            if (last["runs"], last["state"]) == (runs, "done")], "a later period")
    seen = len(periods())
    eventually(lambda: len(periods()) > seen + 1, "the counters' snapshot to be renewed")
    assert total(lambda period: period["flows"].get("1", {}).get("bps", 0)) == pytest.approx(
        8 * 400_000, rel=0.001)
    assert total(lambda period: period["devices"]["uroce1"]["rx_bps"]) == pytest.approx(
        8 * uroce.stats("uroce1")["rcvd_bytes"], rel=0.001)
