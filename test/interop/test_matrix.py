# SPDX-License-Identifier: BSD-3-Clause
"""Every QP type and operation against Linux's Soft-RoCE.

Emulation is slow, so each cell of the matrix runs all its scenarios on one connection. The two peer
programs check data and completions, and these tests check the counters and the wire.
"""

from itertools import pairwise, product

import pytest

from .capture import read_frames, tshark
from .checks import (DREP, DREQ, REP, REQ, RTU, SIDES, SIDR_REP, SIDR_REQ, RunResult,
                     check_counters_agree, check_nobody_gave_up, check_wire)
from .exchange import PCAP, Plan, run_plan, unsupported_scenarios
from .link import ATOMIC_WRITE, OTHER, first_packet

# The requester, IP version, MTU, loss, and whether uroce uses the host's UDP. Each side requests on
# a clean and on a lossy link.
SHORT_FORM = [("uroce", 4, 4096, False, False), ("rxe", 6, 1024, False, False),
              ("uroce", 6, 1024, True, False), ("rxe", 4, 4096, True, False),
              ("uroce", 4, 1024, True, True), ("rxe", 6, 4096, False, True)]

SENDS, WRITES = {*range(0, 6)}, {*range(6, 12)}
SEND_ONLY, SEND_ONLY_WITH_IMM, READ, ACKNOWLEDGE, ATOMIC_ACKNOWLEDGE = 4, 5, 12, 17, 18
READ_RESPONSES, READ_RESPONSE_MIDDLE, READ_RESPONSE_ONLY = {13, 14, 15}, 14, 16
COMPARE_SWAP, FETCH_ADD = 19, 20
SENDS_WITH_INVALIDATE = {22, 23}
UC, OPERATION_MASK = 0x20, 0x1f
UD_SENDS = {100, 101}
FIRSTS, MIDDLES, LASTS = {0, 6}, {1, 7, 14}, {2, 3, 8, 9}
WRITE_ENDS_WITH_IMM, WRITE_ENDS_WITHOUT_IMM = {9, 11}, {8, 10}
UDP_BTH_ICRC = 8 + 12 + 4
IPV4_RETH_ADDRESS = slice(54, 62)
REMOTE_ACCESS_NAK = 0x62

# Both sides use SYNC_OPCODES to keep in step. RELIABLE has each scenario's other opcodes: the
# requester's, and the responder's.
SYNC_OPCODES = {SEND_ONLY, ACKNOWLEDGE}
THROUGH_WINDOW = {6, 7, 8, READ, FETCH_ADD, SEND_ONLY_WITH_IMM}
FROM_WINDOW = READ_RESPONSES | {ATOMIC_ACKNOWLEDGE, SEND_ONLY_WITH_IMM}
RELIABLE = {
    "rc": (SENDS | WRITES | {READ, COMPARE_SWAP, FETCH_ADD},
           READ_RESPONSES | {READ_RESPONSE_ONLY, ATOMIC_ACKNOWLEDGE, SEND_ONLY_WITH_IMM}),
    "srq": (SENDS | {6, 7} | WRITE_ENDS_WITH_IMM, set()),
    "window-1": (THROUGH_WINDOW, FROM_WINDOW),
    "window-2": (THROUGH_WINDOW | {0, 1} | SENDS_WITH_INVALIDATE, FROM_WINDOW),
    "atomic-write": ({ATOMIC_WRITE}, {READ_RESPONSE_ONLY}),
}
# The requester's opcodes, and the completions at the responder, as in peer/unreliable.c.
UNRELIABLE = {
    "uc-send": ({UC | opcode for opcode in SENDS}, 56),
    "uc-write": ({UC | opcode for opcode in WRITES}, 28),
    "ud": (UD_SENDS, 110),
    "ud-sidr": (UD_SENDS, 110),
    "multicast": (UD_SENDS, 110),
}
END_OF_BATCH = "ffffffff"
MULTICAST_QPN = 0xffffff

# The writes, reads and atomics that a responder executes, as in peer/. A stale key is refused.
EXECUTED = {"rc": (18, 9, 3), "srq": (4, 0, 0), "window-1": (2, 2, 2), "window-2": (3, 2, 2),
            "atomic-write": (0, 0, 16), "uc-write": (56, 0, 0)}
WRITES_WITH_IMMEDIATE = {"rc": 9, "srq": 4, "uc-write": 28}
RECOVERY_COUNTERS = ["duplicate_request", "out_of_seq_request", "completer_retry_err",
                     "send_rnr_err"]


def cells():
    for cell in product(SIDES, [4, 6], [1024, 4096], [False, True], [False, True]):
        requester, ip_version, mtu, lossy, over_udp = cell
        yield pytest.param(cell, marks=[] if cell in SHORT_FORM else [pytest.mark.full],
                           id=f"{requester}_requests-ipv{ip_version}-{mtu}-"
                              f"{'lossy' if lossy else 'clean'}{'-udp' * over_udp}")


@pytest.fixture(scope="module", params=cells())
def result(request, guest, tmp_path_factory):
    requester, ip_version, mtu, lossy, over_udp = request.param
    # Over the matrix, the requester has every combination of these two roles.
    connector = requester if ip_version == 4 else OTHER[requester]
    disconnector = connector if mtu == 1024 else OTHER[connector]
    scenarios = tuple(name for name in [*RELIABLE, *UNRELIABLE]
                      if name not in unsupported_scenarios(guest))
    plan = Plan(scenarios, connector, requester, disconnector, mtu, ip_version, lossy, over_udp)
    return RunResult(run_plan(guest, plan, tmp_path_factory.mktemp("cell")))


def skip_if_unsupported(guest, scenario):
    if scenario in unsupported_scenarios(guest):
        pytest.skip(f"{guest.name} can't run {scenario}: {unsupported_scenarios(guest)[scenario]}")


def check_loss(result, scenario, senders):
    if result.plan.lossy:
        for side in senders:
            assert result.outcome.lost[side, result.plan.dscp(scenario)] > 0, side


def check_mtu(result, scenario):
    for side in SIDES:
        for packet in result.packets(side, scenario):
            if (packet.opcode & ~UC) in MIDDLES:
                assert packet.udp_length == result.plan.mtu + UDP_BTH_ICRC


@pytest.mark.parametrize("scenario", RELIABLE)
def test_an_rc_scenario_has_exactly_its_opcodes_on_the_wire(guest, result, scenario):
    skip_if_unsupported(guest, scenario)
    plan = result.plan

    for side, opcodes in zip([plan.requester, OTHER[plan.requester]], RELIABLE[scenario]):
        seen = result.opcodes(side, scenario)
        if plan.lossy:
            # The rest of a read may be a single packet.
            seen -= {READ_RESPONSE_ONLY} - opcodes
            # After a loss, uroce asks for a read in pieces, which may have no middle.
            if side == "rxe" and plan.requester == "uroce" and seen & READ_RESPONSES:
                seen |= {READ_RESPONSE_MIDDLE}
        elif scenario.startswith("window") and side == plan.requester:
            opcodes = opcodes | {10}  # the write with a stale key
        assert seen == opcodes | SYNC_OPCODES, side
    check_mtu(result, scenario)
    check_loss(result, scenario, SIDES)


@pytest.mark.full
def test_rxe_repeats_a_lost_atomic_write(guest, tmp_path):
    skip_if_unsupported(guest, "atomic-write")
    plan = Plan(("atomic-write",), "rxe", "rxe", "rxe", lossy=True)

    try:
        outcome = run_plan(guest, plan, tmp_path, first_packet("rxe", ATOMIC_WRITE))
    except AssertionError:
        pcap = tmp_path / PCAP
        [repeat] = tshark(pcap, f"infiniband.bth.opcode == {ATOMIC_WRITE}", "frame.number")
        assert read_frames(pcap)[int(repeat["frame.number"])][IPV4_RETH_ADDRESS] == bytes(8)
        assert tshark(pcap, f"infiniband.aeth.syndrome == {REMOTE_ACCESS_NAK}", "frame.number")
        pytest.xfail("rxe repeats an atomic write with the address 0, which uroce refuses")
    assert outcome.lost == {("rxe", 0): 1}


@pytest.mark.parametrize("loses_request", [False, True], ids=["response", "both"])
def test_an_empty_read_survives_loss(guest, tmp_path, loses_request):
    """Linux 6.1 fails its QP on a repeat with the key 0, and 6.12 ignores any other repeat."""
    plan = Plan(("empty-read",), "uroce", "uroce", "uroce", lossy=True)
    loss = first_packet("rxe", READ_RESPONSE_ONLY)
    if loses_request:
        loss |= first_packet("uroce", READ)

    result = RunResult(run_plan(guest, plan, tmp_path, loss))

    assert result.outcome.lost == dict.fromkeys(loss, 1)
    check_nobody_gave_up(result)


def psn_after(packet):
    return (packet.psn + 1) % 2**24


def whole_messages(packets):
    """The number of messages that complete a receive, and have all their packets in `packets`."""
    count, next_psn = 0, None
    for packet in packets:
        opcode = packet.opcode & OPERATION_MASK
        whole_so_far = opcode not in MIDDLES | LASTS or packet.psn == next_psn
        goes_on = opcode in FIRSTS | MIDDLES
        next_psn = psn_after(packet) if whole_so_far and goes_on else None
        completes_receive = not goes_on and opcode not in WRITE_ENDS_WITHOUT_IMM
        if whole_so_far and completes_receive and packet.immediate != END_OF_BATCH:
            count += 1
    return count


def without_what_rxe_discards(packets):
    """Yields the packets that rxe accepts.

    rxe discards the first packet after a UC message that lost its middle or end. If that message
    was a write, rxe discards all later packets too.
    """
    unfinished, next_psn = None, None
    for packet in packets:
        opcode = packet.opcode & OPERATION_MASK
        if opcode in MIDDLES | LASTS:
            if unfinished is None or packet.psn != next_psn:
                continue
        elif unfinished in WRITES:
            return
        elif unfinished in SENDS:
            unfinished = None
            continue
        unfinished = opcode if opcode in FIRSTS | MIDDLES else None
        next_psn = psn_after(packet)
        yield packet


@pytest.mark.parametrize("scenario", UNRELIABLE)
def test_a_uc_or_ud_scenario_delivers_the_messages_that_arrive_whole(guest, result, scenario):
    skip_if_unsupported(guest, scenario)
    plan = result.plan
    opcodes, sent = UNRELIABLE[scenario]
    arrived = result.packets(plan.requester, scenario)
    delivered = result.outcome.delivered[plan.dscp(scenario)]

    assert {packet.opcode for packet in arrived if packet.immediate != END_OF_BATCH} == opcodes
    assert {packet.qpn == MULTICAST_QPN for packet in arrived} == {scenario == "multicast"}
    assert result.packets(OTHER[plan.requester], scenario) == []
    check_mtu(result, scenario)
    check_loss(result, scenario, [plan.requester])
    if not plan.lossy:
        assert delivered == sent
    elif scenario.startswith("uc"):
        assert any(packet.psn != psn_after(before) and packet.opcode == before.opcode
                   and (packet.opcode & ~UC) in MIDDLES
                   for before, packet in pairwise(arrived)), "no message lost its middle"
    whole = whole_messages(arrived)
    if plan.requester == "uroce" and whole > delivered:
        assert delivered == whole_messages(without_what_rxe_discards(arrived))
        pytest.xfail(f"{whole} messages reached rxe whole, and it delivered {delivered}: after a "
                     "broken UC send it discards the next message, and after a broken write all")
    assert delivered == whole


def test_uroce_sends_the_cm_messages_of_its_roles(result):
    plan = result.plan

    assert result.cm_messages() == {
        *([REQ, RTU] if plan.connector == "uroce" else [REP]),
        SIDR_REQ if plan.requester == "uroce" else SIDR_REP,
        DREQ if plan.disconnector == "uroce" else DREP}


def test_uroces_frames_decode_and_have_the_right_icrc(result):
    check_wire(result)


def check_clean_counters(result):
    plan, ours = result.plan, result.ours
    check_counters_agree(result, sum(WRITES_WITH_IMMEDIATE.get(s, 0) for s in plan.scenarios))
    for side, counters in result.outcome.increases.items():
        assert [name for name in RECOVERY_COUNTERS if counters[name]] == [], side
    assert ours["retransmitted_pkts"] == ours["loss_probes"] == 0
    executed = [EXECUTED.get(name, ()) for name in plan.scenarios if plan.requester == "rxe"]
    expected = [sum(counts[kind] for counts in executed if counts) for kind in range(3)]
    assert [ours[f"rx_{kind}_requests"] for kind in ("write", "read", "atomic")] == expected
    stale_keys = sum(name.startswith("window") for name in plan.scenarios)
    role = "req" if plan.requester == "uroce" else "resp"
    assert ours[f"{role}_remote_access_errors"] == stale_keys


def check_lossy_counters(result):
    """A retransmission may arrive after its QP was destroyed, and rxe does not count that packet.
    """
    ours, theirs = result.ours, result.theirs
    check_nobody_gave_up(result)
    late = result.drops()
    # The verbs program keeps its QP, in the error state, after the disconnection.
    assert late.keys() <= {"drop_unknown_qp", *(["drop_qp_state"] if result.plan.over_udp else [])}
    assert theirs["sent_pkts"] - result.lost("rxe") == ours["rcvd_pkts"] + sum(late.values())
    assert ours["sent_pkts"] - result.lost("uroce") >= theirs["rcvd_pkts"]
    assert result.outcome.increases[result.plan.requester]["completer_retry_err"] > 0


def test_the_counters_of_both_sides_agree(result):
    if result.plan.lossy:
        check_lossy_counters(result)
    else:
        check_clean_counters(result)
