# SPDX-License-Identifier: BSD-3-Clause
"""Each impairment is repeatable, and every impaired frame is counted."""

from collections import Counter
from contextlib import suppress

import pytest

from harness import CommandError, eventually

from .captures import CNP, captured, dissect
from .support import (FAR, LONG_ACK_TIMEOUT, NEAR, add_ready_flow, assert_done, deltas, drops,
                      replies, run, start_load, wait_for_messages, wait_for_more, wait_until_freed)

DEVICES = {"uroce0": NEAR, "uroce1": FAR}
COUNTER_OF = {"loss": "impair_lost", "dup": "impair_duplicated", "reorder": "impair_reordered",
              "corrupt": "impair_corrupted", "ecn": "impair_marked", "delay_us": "impair_delayed"}
EVERYTHING = {"loss": 2, "dup": 2, "reorder": 2, "corrupt": 2, "ecn": 1, "delay_us": 200}
OFF = {"impaired": 0, "loss": "0", "dup": "0", "reorder": "0", "corrupt": "0", "ecn": "0",
       "delay_us": 0, "qpn": 0, "seed": 0}


@pytest.fixture
def pair(pair):
    yield pair
    for device in DEVICES:
        pair.ask("/rdma/impair", device, "off")


def on_wire(sender):
    return sender["sent_pkts"] - sender["impair_lost"] + sender["impair_duplicated"]


def arrived(receiver):
    return receiver["rcvd_pkts"] + sum(drops(receiver).values())


def balanced_counters(uroce):
    """The counters of both devices, once nothing is in flight."""
    def imbalance():
        near, far = both[:] = [uroce.stats(device) for device in DEVICES]
        return on_wire(near) - arrived(far), on_wire(far) - arrived(near)

    both = []
    with suppress(TimeoutError):  # the assertion below shows the values
        eventually(lambda: imbalance() == (0, 0), "the counters to agree", 5)
    assert imbalance() == (0, 0), both
    return both


def changes(before, after):
    return [Counter(deltas(*counters)) for counters in zip(before, after)]


def end_all(uroce):
    for device in DEVICES:
        uroce.ask("/rdma/impair", device, "off")
    uroce.ask("/rdma/flow/del", "all")
    for device in DEVICES:
        wait_until_freed(uroce, device)


def test_settings_stay_until_off_and_a_bad_command_changes_none(pair):
    def impair(*words, **keys):
        return pair.ask("/rdma/impair", "uroce0", *words, **keys)

    assert impair() == OFF
    first = impair(loss=0.1)
    assert first == {**OFF, "impaired": 1, "loss": "0.1", "seed": first["seed"]}
    assert first["seed"] != 0
    assert [pair.ask("/rdma/info", device)["impaired"] for device in DEVICES] == [1, 0]
    for key, value in [("dup", 100.1), ("dup", -1), ("ecn", "nan"), ("delay_us", "1G"),
                       ("qpn", "16M"), ("jitter", 1)]:
        with pytest.raises(CommandError, match=key):
            impair(loss=50, **{key: value})
    assert impair(dup="100%") == impair() == {**first, "dup": "100"}
    assert impair("off", delay_us=5, seed=7) == {**OFF, "impaired": 1, "delay_us": 5, "seed": 7}
    assert impair("off", seed=0)["seed"] == impair(loss=1)["seed"] == 0
    assert impair("off") == OFF
    assert pair.ask("/rdma/info", "uroce0")["impaired"] == 0


def test_the_filters_are_shown_while_they_are_set(pair):
    def impair(**keys):
        return pair.ask("/rdma/impair", "uroce0", **keys)

    assert impair(to="2001:DB8::2", op="ACK", nth=3) == {
        **OFF, "to": "2001:db8::2", "op": "ack", "nth": 3}
    for key, value in [("to", "nobody"), ("to", "::"), ("op", "write"), ("nth", "3G")]:
        with pytest.raises(CommandError, match=f"{key} '{value}'"):
            impair(**{key: value})
    for name in pair.items("/rdma/stats/desc", "uroce0"):
        if name.startswith("tx_op_"):
            assert impair(op=name[len("tx_op_"):])["op"] == name[len("tx_op_"):]
    assert impair(to="all", op="all", nth=0) == OFF


def test_the_console_has_the_same_command():
    result = run("--pair", "--json", "-i",
                 stdin="impair uroce0 loss 0.5 seed 3\nimpair uroce0\nimpair uroce0 off\n")
    assert replies(result) == 2 * [{**OFF, "impaired": 1, "loss": "0.5", "seed": 3}] + [OFF]


def test_the_same_seed_gives_the_same_impairments(pair, tmp_path):
    """The flow is UC, where what is sent does not depend on what is lost.

    Its queries to the peer come at moments that vary, so only its QP is impaired.
    """
    def run_with(seed, name):
        flow = add_ready_flow(pair, "write", type="uc", count=1000, lcore=0)
        [qpn] = pair.items("/rdma/qp/list", "uroce0")
        first_psn = pair.ask("/rdma/qp/info", "uroce0", qpn=qpn)["sq_psn"]
        before = balanced_counters(pair)
        pair.ask("/rdma/impair", "uroce0", **EVERYTHING, seed=seed, qpn=qpn)
        with captured(pair, tmp_path / name):
            pair.ask("/rdma/flow/start", flow)
            assert_done(pair.wait_flow(flow), 1000)
            near, _ = changes(before, balanced_counters(pair))
        end_all(pair)
        eventually(lambda: not pair.items("/rdma/qp/list", "uroce0"), "the QP to go")
        frames = dissect(tmp_path / name, "infiniband.bth.psn", "ip.dsfield.ecn",
                         only=f"ip.src == {NEAR} && infiniband.bth.destqp != 1")
        return ([near[counter] for counter in COUNTER_OF.values()],
                sorted(((int(psn) - first_psn) % 2**24, ecn) for psn, ecn in frames))

    first = run_with(7, "first")
    assert all(first[0])
    assert run_with(7, "again") == first
    assert run_with(8, "other")[1] != first[1]


@pytest.mark.parametrize("settings", [*({key: value} for key, value in EVERYTHING.items()),
                                      EVERYTHING], ids="+".join)
def test_sender_impairment_receiver_and_captures_add_up(pair, tmp_path, settings):
    before = balanced_counters(pair)
    with captured(pair, tmp_path / "uroce0"), captured(pair, tmp_path / "uroce1", "uroce1"):
        flows = [add_ready_flow(pair, op, size=3000, mtu=1024, count=200, qps=2, verify=1,
                                timeout=13)
                 for op in ("write", "read", "send")]
        for device in DEVICES:
            pair.ask("/rdma/impair", device, **settings, seed=1)
        pair.ask("/rdma/flow/start", "all")
        for flow in flows:
            assert_done(pair.wait_flow(flow), 200)
        end_all(pair)
        near, far = changes(before, balanced_counters(pair))

    fields = "ip.src", "ip.dsfield.ecn", "ip.checksum.status", "infiniband.bth.opcode"
    frames = dissect(tmp_path / "uroce0", *fields)
    assert Counter(frames) == Counter(dissect(tmp_path / "uroce1", *fields))
    assert {checksum for _, _, checksum, _ in frames} == {"1"}
    for sender, receiver, address in ((near, far, NEAR), (far, near, FAR)):
        sent = [frame for frame in frames if frame[0] == address]
        assert len(sent) == on_wire(sender) == arrived(receiver)
        assert receiver["drop_bad_icrc"] == sender["impair_corrupted"]
        assert sum(ecn == "3" for _, ecn, _, _ in sent) == sender["impair_marked"]
        assert {key for key, name in COUNTER_OF.items() if sender[name]} == settings.keys()


def test_lost_frames_of_both_ip_versions_do_not_disturb_each_other(pair):
    flows = [pair.add_flow(to, "send", "uroce0", size=size, count=20000, lcore=0, peer_lcore=1)
             for to, size in [(FAR, 0), (pair.ask("/rdma/info", "uroce1")["link_local"], 64)]]
    for device in DEVICES:
        pair.ask("/rdma/impair", device, loss=5, seed=1)
    pair.ask("/rdma/flow/start", "all")
    for flow in flows:
        assert_done(pair.wait_flow(flow), 20000)
    end_all(pair)


def test_every_mark_is_counted_at_the_receiver_even_on_a_cnp(pair):
    before = balanced_counters(pair)
    flow = add_ready_flow(pair, "write", size="4K", count=200, timeout=LONG_ACK_TIMEOUT)
    pair.ask("/rdma/impair", "uroce0", ecn=20)
    pair.ask("/rdma/impair", "uroce1", ecn=100)
    pair.ask("/rdma/flow/start", flow)
    assert_done(pair.wait_flow(flow), 200)
    near, far = changes(before, balanced_counters(pair))
    end_all(pair)
    assert far["np_cnp_sent"] > 0 == near["np_cnp_sent"]
    assert near["np_ecn_marked_roce_packets"] == far["impair_marked"]
    assert far["np_ecn_marked_roce_packets"] == near["impair_marked"]


def test_a_lost_unreliable_ping_fails_its_flow_and_says_so(pair):
    flow = add_ready_flow(pair, "pingpong", type="ud", count=10, timeout=12)
    pair.ask("/rdma/impair", "uroce0", loss=100)
    pair.ask("/rdma/flow/start", flow)
    report = pair.wait_flow(flow)
    pair.ask("/rdma/impair", "uroce0", "off")
    end_all(pair)
    assert report["state"] == "failed"
    assert "or its echo was lost" in report["reason"]


def test_one_qp_can_be_impaired_alone(pair):
    before = balanced_counters(pair)
    flow = add_ready_flow(pair, "write", count=4000, qps=4, verify=1, depth=8,
                          timeout=LONG_ACK_TIMEOUT)
    victim = min(pair.qps())
    pair.ask("/rdma/impair", "uroce0", dup=100, qpn=victim)
    pair.ask("/rdma/flow/start", flow)
    assert_done(pair.wait_flow(flow), 4000)
    near, _ = changes(before, balanced_counters(pair))
    assert near["impair_duplicated"] == pair.qps()[victim]["sent_pkts"] > 0
    for qpn, qp in pair.qps().items():
        copies = 2 if qpn == victim else 1
        assert pair.qps("uroce1")[qp["peer_qpn"]]["rcvd_pkts"] == copies * qp["sent_pkts"]


def test_a_delay_is_never_cut_short_and_wakes_the_loop(pair):
    flow = add_ready_flow(pair, "write", count=5, depth=1, timeout=0)
    pair.ask("/rdma/impair", "uroce0", delay_us=20000)
    pair.ask("/rdma/flow/start", flow)
    report = pair.wait_flow(flow)
    assert_done(report, 5)
    assert report["elapsed_ns"] >= 5 * 20_000_000


@pytest.mark.threads
def test_a_change_under_load_takes_effect_at_once_and_loses_no_count(pair, tmp_path):
    def impairments():
        counters = pair.stats()
        return [counters[name] for name in COUNTER_OF.values()]

    flow = pair.start_flow(FAR, "write", size=5000, qps=4, verify=1, timeout=14)
    wait_for_messages(pair, flow)
    for step, (key, value) in enumerate(2 * list(EVERYTHING.items())):
        pair.ask("/rdma/impair", "uroce0", **{key: value})
        pair.ask("/rdma/capture", "uroce0", file=tmp_path / str(step), snaplen=64, max="1M")
        wait_for_more(pair, COUNTER_OF[key])
        pair.ask("/rdma/impair", "uroce0", "off")
        at_off = impairments()
        assert pair.ask("/rdma/capture", "uroce0", "off")["frames"] > 0
        wait_for_more(pair, "sent_pkts")
        assert impairments() == at_off
    pair.ask("/rdma/flow/stop", flow)
    report = pair.wait_flow(flow)
    assert_done(report, report["messages"])
    balanced_counters(pair)


def test_marks_draw_cnps_which_cut_the_rate_below_what_the_flow_offers(start, tmp_path):
    def rate():
        return uroce.ask("/rdma/qp/info", "uroce0", qpn=qpn)["rate"]

    # DCQCN's rate recovers by the clock, and so whenever the receiver waits for a CPU and sends no
    # CNPs. With both ends on one lcore that never yields, the receiver runs when the sender does.
    uroce = start("--pair", "--busy-poll", lcores=1)
    before = balanced_counters(uroce)
    flow = start_load(uroce, size="4K", rate=20000)
    [qpn] = uroce.qps()
    assert rate() == 0, "no limit"
    with captured(uroce, tmp_path / "pcap"):
        uroce.ask("/rdma/impair", "uroce0", ecn=100, qpn=qpn)
        eventually(lambda: uroce.stats()["stalled_pacing_ns"], "the QP to be paced")
        eventually(lambda: 0 < rate() < 20000 * 4096 * 8, "a rate below what the flow offers")
        uroce.ask("/rdma/impair", "uroce0", "off")
        uroce.ask("/rdma/flow/stop", flow)
        uroce.wait_flow(flow)
        near, far = changes(before, balanced_counters(uroce))
    assert near["impair_marked"] == far["np_ecn_marked_roce_packets"] > 0
    cnps = dissect(tmp_path / "pcap", "infiniband.bth.opcode").count((CNP,))
    assert cnps == far["np_cnp_sent"] == near["rp_cnp_handled"] > 0
