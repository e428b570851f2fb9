# SPDX-License-Identifier: BSD-3-Clause
"""RC against Linux's Soft-RoCE. The two programs check data and completions; these tests check
the counters and the wire."""

import pytest

from .capture import icrc_verdicts, tshark
from .exchange import OTHER, UROCE_ADDR, Plan, run_plan

SIDES = ["uroce", "rxe"]

# What one side counts under the first name, the other counts under the second.
MIRRORED = [("sent_pkts", "rcvd_pkts"), ("send_rnr_err", "rcvd_rnr_err"),
            ("out_of_seq_request", "rcvd_seq_err")]
NEVER = ["retry_exceeded_err", "retry_rnr_exceeded_err", "send_err", "link_downed"]
ONLY_AFTER_TROUBLE = ["duplicate_request", "out_of_seq_request", "completer_retry_err",
                      "send_rnr_err"]

# As in peer/scenarios.c.
TRANSFERS_PER_OPERATION = 9
ATOMICS = 3
LATE_RECEIVES = 3
NAKS_PER_LATE_RECEIVE = 3

REQUEST_OPCODES = {*range(0, 13), 19, 20}
RESPONSE_OPCODES = {*range(13, 19)}
MIDDLE_OPCODES = {1, 7, 14}
SEND_ONLY, ACKNOWLEDGE, UD_SEND_ONLY = 4, 17, 100
IP_UDP_BTH_ICRC = 20 + 8 + 12 + 4
REQ, REJ, REP, RTU, DREQ, DREP = 0x10, 0x12, 0x13, 0x14, 0x15, 0x16
MRA = 0x11

OPCODE = "infiniband.bth.opcode"
CM_MESSAGE = "infiniband.mad.attributeid"
SYNDROME = "infiniband.aeth.syndrome"


def values(packets, field):
    return [int(packet[field], 0) for packet in packets if packet[field]]


def cm_messages(packets):
    """A slow guest draws repeats and MRAs, which say nothing about either side."""
    return set(values(packets, CM_MESSAGE)) - {MRA}


def check_counters(plan, increases, writes_with_immediate):
    for side in SIDES:
        here, there = increases[side], increases[OTHER[side]]
        for name, mirror in MIRRORED:
            assert here[name] == there[mirror], f"{side}'s {name}"
        # A write with immediate completes a receive, but is no send.
        extra = writes_with_immediate if side == plan.requester else 0
        assert here["rdma_sends"] + extra == there["rdma_recvs"], f"{side}'s rdma_sends"
        assert {name: here[name] for name in NEVER} == dict.fromkeys(NEVER, 0), side
    drops = {name for name, value in increases["uroce"].items()
             if value and name.startswith(("drop_", "port_"))}
    # The guest's IPv6 announces itself now and then.
    assert drops <= {"drop_not_ours"}


def check_wire(pcap, ours):
    """Returns our RoCE packets, as tshark sees them."""
    frames = tshark(pcap, f"ip.src == {UROCE_ADDR} || arp.src.proto_ipv4 == {UROCE_ADDR}",
                    "frame.number", "ip.len", "_ws.malformed", "_ws.expert.message",
                    OPCODE, CM_MESSAGE, SYNDROME)
    assert not [frame for frame in frames if frame["_ws.malformed"] or frame["_ws.expert.message"]]
    packets = [frame for frame in frames if frame[OPCODE]]
    assert len(packets) == ours["sent_pkts"] > 0
    assert len(frames) - len(packets) == ours["sent_other_pkts"]
    assert sum(values(packets, "ip.len")) == ours["sent_bytes"]
    numbers = set(values(packets, "frame.number"))
    assert icrc_verdicts(pcap, numbers) == dict.fromkeys(numbers, True)
    return packets


@pytest.fixture
def run(guest, tmp_path):
    """Runs a plan, and checks what holds for all. Returns each side's increases and our packets."""
    def run_and_check(plan, writes_with_immediate=0):
        outcome = run_plan(guest, plan, tmp_path)
        check_counters(plan, outcome.increases, writes_with_immediate)
        return outcome.increases, check_wire(outcome.pcap, outcome.increases["uroce"])

    return run_and_check


@pytest.mark.parametrize("mtu", [1024, 4096])
@pytest.mark.parametrize("requester", SIDES, ids="{}_requests".format)
@pytest.mark.parametrize("connector", SIDES, ids="{}_connects".format)
def test_every_operation_at_every_size(run, connector, requester, mtu):
    disconnector = connector if mtu == 1024 else OTHER[connector]
    plan = Plan("every-operation", connector, requester, disconnector, mtu)

    increases, packets = run(plan, writes_with_immediate=TRANSFERS_PER_OPERATION)

    for side in SIDES:
        assert [name for name in ONLY_AFTER_TROUBLE if increases[side][name]] == [], side
    ours = increases["uroce"]
    assert ours["retransmitted_pkts"] == 0
    executed = [ours[f"rx_{kind}_requests"] for kind in ("write", "read", "atomic")]
    if requester == "rxe":
        assert executed == [2 * TRANSFERS_PER_OPERATION, TRANSFERS_PER_OPERATION, ATOMICS]
        opcodes = RESPONSE_OPCODES | {SEND_ONLY}
    else:
        assert executed == [0, 0, 0]
        opcodes = REQUEST_OPCODES | {ACKNOWLEDGE}
    assert set(values(packets, OPCODE)) == opcodes | {UD_SEND_ONLY}
    full = [packet for packet in packets if int(packet[OPCODE]) in MIDDLE_OPCODES]
    assert set(values(full, "ip.len")) == {mtu + IP_UDP_BTH_ICRC}
    opening = {REQ, RTU} if connector == "uroce" else {REP}
    assert cm_messages(packets) == opening | {DREQ if disconnector == "uroce" else DREP}


@pytest.mark.parametrize("connector", SIDES, ids="{}_connects".format)
def test_a_request_that_nobody_listens_for_is_rejected(run, connector):
    increases, packets = run(Plan("no-listener", connector, connector, connector))

    assert cm_messages(packets) == {REQ if connector == "uroce" else REJ}
    assert increases["uroce"]["sent_pkts"] == increases["uroce"]["rcvd_pkts"]


@pytest.mark.parametrize("requester", SIDES, ids="{}_requests".format)
def test_a_late_receive_draws_rnr_naks_and_then_takes_the_message(run, requester):
    plan = Plan("late-receive", requester, requester, requester)

    increases, packets = run(plan, writes_with_immediate=1)

    assert increases[requester]["rcvd_rnr_err"] >= LATE_RECEIVES * NAKS_PER_LATE_RECEIVE
    assert increases[OTHER[requester]]["rcvd_rnr_err"] == 0
    assert increases["uroce"]["local_ack_timeout_err"] == 0
    rnr_nak_with_timer_20 = 0x20 | 20
    naks = values(packets, SYNDROME).count(rnr_nak_with_timer_20)
    assert naks == increases["rxe"]["rcvd_rnr_err"]


@pytest.mark.parametrize("operation", ["write", "read", "atomic"])
@pytest.mark.parametrize("requester", SIDES, ids="{}_requests".format)
def test_a_bad_key_fails_the_request_and_touches_no_memory(run, requester, operation):
    increases, packets = run(Plan(f"bad-key-{operation}", requester, requester, requester))

    ours = increases["uroce"]
    remote_access_nak = 0x62
    assert ours["req_remote_access_errors"] == (1 if requester == "uroce" else 0)
    assert ours["resp_remote_access_errors"] == (1 if requester == "rxe" else 0)
    assert values(packets, SYNDROME).count(remote_access_nak) == ours["resp_remote_access_errors"]
    assert ours[f"rx_{operation}_requests"] == 0
