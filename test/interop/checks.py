# SPDX-License-Identifier: BSD-3-Clause
"""What must hold of the counters and of the wire after any run."""

from dataclasses import dataclass
from functools import cached_property

from .capture import read_frames, scapy_icrc, tshark, zlib_icrc
from .exchange import Outcome
from .link import OTHER

SIDES = ["uroce", "rxe"]

# Pairs of counters: one side's first must equal the other side's second.
MIRRORED = [("sent_pkts", "rcvd_pkts"), ("send_rnr_err", "rcvd_rnr_err"),
            ("out_of_seq_request", "rcvd_seq_err")]
FATAL_COUNTERS = ["retry_exceeded_err", "retry_rnr_exceeded_err", "send_err", "link_downed"]

REQ, MRA, REJ, REP, RTU, DREQ, DREP, SIDR_REQ, SIDR_REP = range(0x10, 0x19)
IPV6_HEADER = 40
GUEST_MAC = "02:00:c0:00:02:02"

# For each number of a Frame, the fields of tshark that may give the number.
NUMBERS = {
    "number": ["frame.number"],
    "dscp": ["ip.dsfield.dscp", "ipv6.tclass.dscp"],
    "udp_length": ["udp.length"],
    "opcode": ["infiniband.bth.opcode"],
    "qpn": ["infiniband.bth.destqp"],
    "psn": ["infiniband.bth.psn"],
    "syndrome": ["infiniband.aeth.syndrome"],
    "cm_message": ["infiniband.mad.attributeid"],
}
WARNING_FIELDS = ["_ws.malformed", "_ws.expert.message"]
FIELDS = ["eth.src", "infiniband.immdt", *WARNING_FIELDS, *sum(NUMBERS.values(), [])]


@dataclass(frozen=True)
class Frame:
    """A frame as tshark decodes it. A number that the frame does not have is -1."""

    sender: str
    warning: str
    immediate: str
    number: int
    dscp: int
    udp_length: int
    opcode: int
    qpn: int
    psn: int
    syndrome: int
    cm_message: int


def parse_frame(fields: dict[str, str]) -> Frame:
    numbers = {name: int("".join(fields[source] for source in sources) or "-1", 0)
               for name, sources in NUMBERS.items()}
    return Frame("rxe" if fields["eth.src"] == GUEST_MAC else "uroce",
                 "".join(fields[name] for name in WARNING_FIELDS),
                 fields["infiniband.immdt"].partition(",")[0], **numbers)


class RunResult:
    """The outcome of a plan, with its capture decoded."""

    def __init__(self, outcome: Outcome) -> None:
        self.outcome = outcome
        self.plan = outcome.plan
        self.ours = outcome.increases["uroce"]
        self.theirs = outcome.increases["rxe"]

    @cached_property
    def frames(self) -> list[Frame]:
        return list(map(parse_frame, tshark(self.outcome.pcap, "eth", *FIELDS)))

    def packets(self, sender: str, scenario: str | None = None) -> list[Frame]:
        """The RoCE packets seen at the responder's end: all, or a scenario's without the CM's."""
        packets = [frame for frame in self.frames if frame.sender == sender and frame.opcode >= 0]
        if scenario is None:
            return packets
        dscp = self.plan.dscp(scenario)
        return [packet for packet in packets if packet.dscp == dscp and packet.qpn != 1]

    def opcodes(self, sender: str, scenario: str) -> set[int]:
        return {packet.opcode for packet in self.packets(sender, scenario)}

    def cm_messages(self) -> set[int]:
        """The kinds of CM message that uroce sent, but for MRAs, which a slow guest draws."""
        return {packet.cm_message for packet in self.packets("uroce")} - {-1, MRA}

    def lost(self, sender: str) -> int:
        return sum(count for (side, _), count in self.outcome.lost.items() if side == sender)

    def drops(self) -> dict[str, int]:
        """uroce's drop counters that rose, but for the guest's own IP traffic (drop_not_ours)."""
        return {name: value for name, value in self.ours.items()
                if value and name.startswith(("drop_", "port_")) and name != "drop_not_ours"}


def check_nobody_gave_up(result: RunResult) -> None:
    for side, counters in result.outcome.increases.items():
        assert [name for name in FATAL_COUNTERS if counters[name]] == [], side


def check_counters_agree(result: RunResult, writes_with_immediate: int) -> None:
    """Each side has received what the other sent. This holds only on a clean link."""
    increases = result.outcome.increases
    for side in SIDES:
        here, there = increases[side], increases[OTHER[side]]
        for name, mirror in MIRRORED:
            assert here[name] == there[mirror], f"{side}'s {name}"
        # A write with immediate completes a receive, but is no send.
        extra = writes_with_immediate if side == result.plan.requester else 0
        extra += result.outcome.flushed if side == "rxe" else 0
        assert here["rdma_sends"] + extra == there["rdma_recvs"], f"{side}'s rdma_sends"
    check_nobody_gave_up(result)
    assert result.drops() == {}


def check_wire(result: RunResult) -> None:
    """uroce's frames decode, are as many as uroce counted, and have the right ICRC."""
    plan, ours = result.plan, result.ours
    frames = [frame for frame in result.frames if frame.sender == "uroce"]
    packets = result.packets("uroce")
    if plan.over_udp:
        frames = packets  # the others are the host's own
    assert [frame for frame in frames if frame.warning] == []
    unseen = result.lost("uroce") if plan.requester == "uroce" else 0
    assert len(packets) == ours["sent_pkts"] - unseen > 0
    assert len(frames) - len(packets) == ours["sent_other_pkts"]
    if not unseen:
        ip_header = 20 if plan.ip_version == 4 else IPV6_HEADER
        assert sum(ip_header + packet.udp_length for packet in packets) == ours["sent_bytes"]

    raw = read_frames(result.outcome.pcap)
    assert [p for p in packets if zlib_icrc(raw[p.number]) != raw[p.number][-4:]] == []
    if plan.ip_version == 4:
        one_of_each = {(p.opcode, p.udp_length): p for p in packets}.values()
        # Over UDP, each ICRC depends on an IPv4 id that the kernel chooses.
        assert [p for p in (packets if plan.over_udp else one_of_each)
                if scapy_icrc(raw[p.number]) != raw[p.number][-4:]] == []
