# SPDX-License-Identifier: BSD-3-Clause
"""flooder.py INTERFACE MAC KIND COUNT: sends COUNT frames to the uroce under test at MAC.

It runs in the test's own namespace, and packs its frames itself because scapy is too slow.
"""

import random
import socket
import struct
import sys
import time
import zlib
from collections.abc import Callable
from ipaddress import IPv4Address

TARGET = IPv4Address("198.18.0.1")
SUBNET = f"{TARGET}/15"
OWN_MAC = bytes.fromhex("02f100000001")
FLOW_SERVICE = 0x01060000 + 7479
SOL_PACKET, PACKET_QDISC_BYPASS = 263, 20
BURST = 128
# Codes for a REQ's CM response timeout: how long uroce's REP waits for an RTU that never comes.
AT_ONCE, ONE_SECOND, FOUR_SECONDS = 0, 18, 20


def source_of(number: int) -> bytes:
    return (TARGET + 1 + number % 130000).packed


def roce(source: bytes, qpn: int, opcode: int, rest: bytes) -> bytes:
    """An IPv4 RoCE packet with a valid ICRC, from the EtherType on."""
    length = 8 + 12 + len(rest) + 4
    ip = struct.pack("!BBHHHBBH4s4s", 0x45, 0, 20 + length, 0, 0x4000, 64, 17, 0, source,
                     TARGET.packed)
    ip = ip[:10] + struct.pack("!H", -int.from_bytes(ip, "big") % 0xffff) + ip[12:]
    udp = struct.pack("!HHHH", 50000, 4791, length, 0)
    packet = ip + udp + struct.pack("!BBHII", opcode, 0, 0xffff, qpn, 0) + rest
    masked = bytearray(packet)
    for changing in 1, 8, 10, 11, 26, 27, 32:
        masked[changing] = 0xff
    return b"\x08\x00" + packet + struct.pack("<I", zlib.crc32(b"\xff" * 8 + masked))


def request(number: int, source: bytes, buffer: int, timeout: int = ONE_SECOND,
            retries: int = 0, flow_id: int | None = None) -> bytes:
    """A REQ for a new flow of writes, with one QP."""
    gids = b"".join(bytes(10) + b"\xff\xff" + ip for ip in (source, TARGET.packed))
    path = bytes(4) + gids + struct.pack("!IBBBB", 0, 0, 64, 0, 14 << 3)
    offer = struct.pack("!4sBBBBQQQQIIHHHBB", b"uro1", 1, 0, 2, 0, 1, flow_id or number, buffer, 1,
                        buffer, 0, 1, 1, 0, 0xff, 0)
    mad = struct.pack("!BBBBIQHHIIIQ16xIIIIHBB", 1, 7, 2, 3, 0, number, 0x10, 0, 0, number + 1, 0,
                      FLOW_SERVICE, (number + 0x100) << 8, 0, 0, timeout << 3, 0xffff, 3 << 4,
                      retries << 4)
    return roce(source, 1, 0x64, struct.pack("!II", 0x80010000, 1) + mad + path + bytes(80) + offer)


def arp(number: int) -> bytes:
    return struct.pack("!HHHBBH6s4s6x4s", 0x806, 1, 0x800, 6, 4, 1, OWN_MAC, source_of(number),
                       TARGET.packed)


def junk(number: int) -> bytes:
    """In turn: random bytes, a valid packet for a random QP, a MAD of random bytes, and ARP."""
    if number % 4 == 0:
        ether_type = random.choice([b"\x08\x00", b"\x86\xdd", b"\x08\x06"])
        return ether_type + random.randbytes(number % 1400)
    if number % 4 == 1:
        return roce(source_of(number), random.randrange(40), random.randrange(0x18),
                    random.randbytes(64))
    if number % 4 == 2:
        head = struct.pack("!IIBBBB12xH", 0x80010000, 1, 1, 7, 2, 3, random.randrange(0x10, 0x19))
        return roce(source_of(number), 1, 0x64, head + random.randbytes(238))
    return arp(number)


KINDS: dict[str, Callable[[int], bytes]] = {
    "requests": lambda number: request(number, source_of(0), 65536),
    "requests-from-everywhere": lambda number: request(number, source_of(number), 1),
    "short-timeouts": lambda number: request(number, source_of(0), 65536, AT_ONCE),
    "long-timeouts": lambda number: request(number, source_of(number), 1, FOUR_SECONDS, 15),
    "junk": junk,
}


def main(interface: str, mac: str, kind: str, count: str) -> None:
    addresses = bytes.fromhex(mac.replace(":", "")) + OWN_MAC
    random.seed(1)
    with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
        wire.bind((interface, 0))
        # Bypassing the qdisc hides the frames from a uroce on this end of the veth pair.
        wire.setsockopt(SOL_PACKET, PACKET_QDISC_BYPASS, 1)
        for number in range(int(count)):
            wire.send(addresses + KINDS[kind](number))
            if number % BURST == 0:
                time.sleep(0.001)


if __name__ == "__main__":
    main(*sys.argv[1:])
