# SPDX-License-Identifier: BSD-3-Clause
"""Frames made by scapy, replayed through the pcap port: each is counted once, under its name."""

import struct

import pytest
from scapy.contrib.roce import BTH
from scapy.layers.inet import ICMP, IP, TCP, UDP
from scapy.layers.l2 import ARP, Dot1Q, Ether
from scapy.packet import Raw
from scapy.utils import RawPcapWriter, rdpcap

from harness import eventually

from .support import FAR, NEAR, NOBODY, drops

SENDER_MAC = "02:00:00:00:00:01"
RC_SEND_ONLY, RC_WRITE_ONLY, UD_SEND_ONLY = 0x04, 0x0a, 0x64
CM_QKEY = 0x80010000


def ether(dst="02:00:00:00:00:02", **fields):
    """An Ethernet header with both addresses, so that scapy looks up neither on a network."""
    return Ether(src=SENDER_MAC, dst=dst, **fields)


def ip(dst=FAR, flags="DF", **fields):
    return ether() / IP(src=NEAR, dst=dst, flags=flags, **fields)


def roce(ip=ip(), udp={}, payload=bytes(16), **bth):
    """A RoCE frame. By default it is a valid SEND to a QP that does not exist."""
    return (ip / UDP(**{"sport": 50000, "dport": 4791, "chksum": 0, **udp})
            / BTH(**{"opcode": RC_SEND_ONLY, "dqpn": 0x123, **bth}) / Raw(payload))


def mad(qkey):
    return roce(opcode=UD_SEND_ONLY, dqpn=1, payload=struct.pack("!II", qkey, 1) + bytes(256))


def arp_request(target=FAR):
    return ether("ff:ff:ff:ff:ff:ff") / ARP(hwsrc=SENDER_MAC, psrc=NEAR, pdst=target)


def flip(frame, offset):
    data = bytearray(bytes(frame))
    data[offset] ^= 0x10
    return bytes(data)


BAD_FRAMES = {
    "wrong ICRC": ("drop_bad_icrc", flip(mad(CM_QKEY), -1)),
    "payload changed": ("drop_bad_icrc", flip(mad(CM_QKEY), -8)),
    "cut in the Ethernet header": ("drop_malformed", bytes(roce())[:10]),
    "cut in the IP header": ("drop_malformed", bytes(roce())[:24]),
    "shorter than IP says": ("drop_malformed", bytes(roce())[:-1]),
    "wrong IP checksum": ("drop_malformed", roce(ip(chksum=0x1234))),
    "wrong IP version": ("drop_malformed", roce(ip(version=5))),
    "IP header too short": ("drop_malformed", roce(ip(ihl=4))),
    "UDP longer than IP": ("drop_malformed", roce(udp={"len": 2000})),
    "cut in the BTH": ("drop_malformed", ip() / UDP(dport=4791, chksum=0) / Raw(bytes(6))),
    "wrong BTH version": ("drop_malformed", roce(version=1)),
    "write without its RETH": ("drop_malformed", roce(opcode=RC_WRITE_ONLY, payload=bytes(4))),
    "more padding than payload": ("drop_malformed", roce(padcount=3, payload=b"")),
    "cut in the ARP packet": ("drop_malformed", bytes(arp_request())[:30]),
    "another address": ("drop_not_ours", roce(ip(dst=NOBODY))),
    "ARP for another address": ("drop_not_ours", arp_request(NOBODY)),
    "another UDP port": ("drop_not_ours", ip() / UDP(dport=9) / Raw(bytes(32))),
    "TCP": ("drop_not_ours", ip() / TCP()),
    "another EtherType": ("drop_not_ours", ether(type=0x88b5) / Raw(bytes(46))),
    "another VLAN": ("drop_not_ours", roce(ether() / Dot1Q(vlan=7) / IP(src=NEAR, dst=FAR))),
    "wrong P_Key": ("drop_bad_pkey", roce(pkey=0x8001)),
    "wrong Q_Key": ("drop_bad_qkey", mad(0x11111111)),
    "unknown QP": ("drop_unknown_qp", roce()),
    "QP of an lcore that is not there": ("drop_unknown_qp", roce(dqpn=0xfffffe)),
    "unknown QP, right UDP checksum": ("drop_unknown_qp", roce(udp={"chksum": None})),
    "unknown QP, Ethernet padding": ("drop_unknown_qp", bytes(roce(payload=b"")) + bytes(2)),
    "first fragment": ("drop_fragment", roce(ip(flags="MF"))),
    "last fragment": ("drop_fragment", ip(flags=0, frag=8, proto=17) / Raw(bytes(32))),
    "wrong UDP checksum": ("drop_bad_udp_checksum", roce(udp={"chksum": 0x1234})),
}


@pytest.fixture
def replay(start, tmp_path):
    """Replays frames into a new uroce. Returns its counters, and the frames that it sent."""
    def replay_frames(frames, *options, **settings):
        incoming, outgoing = tmp_path / "in.pcap", tmp_path / "out.pcap"
        with RawPcapWriter(str(incoming), linktype=1) as writer:
            for frame in frames:
                writer.write(bytes(frame))
        uroce = start("--addr", f"{FAR}/24", *options, **settings,
                      vdevs=[f"net_pcap0,rx_pcap={incoming},tx_pcap={outgoing}"])
        eventually(lambda: accounted(uroce.stats()) >= len(frames), "every frame to be counted")
        counters = uroce.stats()
        uroce.stop()
        assert accounted(counters) == len(frames)
        return counters, rdpcap(str(outgoing))

    return replay_frames


def accounted(counters):
    return counters["rcvd_pkts"] + counters["rcvd_other_pkts"] + sum(drops(counters).values())


def test_arp_and_ping_are_answered(replay):
    ping = ip() / ICMP(id=7, seq=9) / Raw(b"an odd length")
    counters, [arp, pong] = replay([arp_request(), ping])
    assert {name: value for name, value in counters.items() if value} == {
        "rcvd_other_pkts": 2, "sent_other_pkts": 2}
    assert (arp.dst, arp[ARP].op, arp[ARP].psrc, arp[ARP].pdst) == (SENDER_MAC, 2, FAR, NEAR)
    assert (arp[ARP].hwsrc, arp[ARP].hwdst) == (arp.src, SENDER_MAC)
    assert (pong.dst, pong[IP].src, pong[IP].dst) == (SENDER_MAC, FAR, NEAR)
    expected = ICMP(type="echo-reply", id=7, seq=9) / Raw(b"an odd length")
    assert bytes(pong[ICMP]).startswith(bytes(expected))


@pytest.mark.parametrize("kind", BAD_FRAMES)
def test_a_bad_frame_is_counted_once_and_the_next_is_answered(replay, kind):
    name, frame = BAD_FRAMES[kind]
    counters, sent = replay([frame, arp_request()])
    assert drops(counters) == {name: 1}
    assert counters["rx_icrc_encapsulated"] == counters["drop_bad_icrc"]
    assert [ARP in frame for frame in sent] == [True]


def test_a_frame_cut_at_every_length_is_malformed(replay):
    whole = bytes(mad(CM_QKEY))
    counters, sent = replay([whole[:length] for length in range(1, len(whole))])
    assert drops(counters) == {"drop_malformed": len(whole) - 1}
    assert len(sent) == 0


@pytest.mark.parametrize("lcores", [1, 3])
def test_a_frame_changed_in_any_header_byte_is_counted_once(replay, lcores):
    frames = [flip(frame, offset) for frame in (roce(), mad(CM_QKEY), arp_request())
              for offset in range(min(len(frame), 64))]
    counters, _ = replay(frames, lcores=lcores)
    assert accounted(counters) == len(frames)


def test_a_frame_larger_than_any_buffer_is_dropped(replay):
    counters, _ = replay([roce(payload=bytes(20000)), arp_request()])
    assert sum(drops(counters).values()) == 1


def test_a_tagged_device_answers_only_its_own_vlan(replay):
    request = arp_request()
    tagged = [ether(request.dst) / Dot1Q(vlan=vlan) / request[ARP] for vlan in (5, 6)]
    counters, [reply] = replay([*tagged, request], "--vlan", 5)
    assert drops(counters) == {"drop_not_ours": 2}
    assert (reply[Dot1Q].vlan, reply[ARP].psrc) == (5, FAR)
