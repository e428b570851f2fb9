# SPDX-License-Identifier: BSD-3-Clause
"""Captures frames, decodes them with tshark, and computes their ICRC with zlib and scapy."""

import ctypes
import os
import socket
import struct
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from scapy.contrib.roce import BTH
from scapy.layers.l2 import Ether
from scapy.utils import RawPcapReader, RawPcapWriter

from .guest import output_of

CLONE_NEWNET = 0x40000000
SO_TIMESTAMP = 29
SO_RCVBUFFORCE = 33
ETH_P_ALL = 3
LINKTYPE_ETHERNET = 1
TIMEVAL = struct.Struct("ll")
ETHERNET_HEADER = 14
# tshark mistakes payloads for these protocols and calls them malformed, rxe's payloads too.
PAYLOAD_GUESSES = ["rpcrdma_infiniband", "eth_over_ib", "mellanox_eoib"]
# For each IP version, the header bits that the ICRC masks, up to the BTH's fifth byte.
VARIANT_BITS = {version: bytes.fromhex(ip_header + "000000000000ffff 00000000ff")
                for version, ip_header in [(4, "00ff000000000000 ff00ffff" + 8 * "00"),
                                           (6, "0fffffff000000ff" + 32 * "00")]}


def open_packet_socket(namespace: str, interface: str) -> socket.socket:
    """Opens the socket in `namespace`, and leaves the calling thread there."""
    with open(f"/run/netns/{namespace}") as file:
        if ctypes.CDLL(None, use_errno=True).setns(file.fileno(), CLONE_NEWNET) != 0:
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    listener = socket.socket(socket.AF_PACKET, socket.SOCK_RAW | socket.SOCK_NONBLOCK)
    listener.setsockopt(socket.SOL_SOCKET, SO_RCVBUFFORCE, 256 << 20)
    listener.setsockopt(socket.SOL_SOCKET, SO_TIMESTAMP, 1)
    listener.bind((interface, ETH_P_ALL))
    return listener


@contextmanager
def capturing(namespace: str, interface: str, pcap: Path) -> Iterator[None]:
    """Writes `pcap` at the end. The socket buffers every frame until then, so none is lost."""
    with ThreadPoolExecutor(1) as thread:
        listener = thread.submit(open_packet_socket, namespace, interface).result()
    try:
        yield
    finally:
        with listener, RawPcapWriter(str(pcap), LINKTYPE_ETHERNET) as writer:
            writer.write_header(None)
            with suppress(BlockingIOError):
                while True:
                    frame, [(_, _, time)], _, _ = listener.recvmsg(
                        65536, socket.CMSG_SPACE(TIMEVAL.size))
                    writer.write_packet(frame, *TIMEVAL.unpack(time))


def tshark(pcap: Path, display_filter: str, *fields: str) -> list[dict[str, str]]:
    """The given fields of each frame that matches `display_filter`."""
    output = output_of(
        "tshark", "-n", "-r", str(pcap), "-Y", display_filter, "-o", "ip.check_checksum:TRUE",
        # RoCEv2 leaves the UDP checksum at zero.
        "-o", "udp.ignore_ipv6_zero_checksum:TRUE",
        *(f"--disable-heuristic={name}" for name in PAYLOAD_GUESSES),
        "-T", "fields", *(f"-e{field}" for field in fields))
    return [dict(zip(fields, line.split("\t"), strict=True)) for line in output.splitlines()]


def read_frames(pcap: Path) -> dict[int, bytes]:
    """The frames of a capture, by tshark's frame number."""
    with closing(RawPcapReader(str(pcap))) as reader:
        return {number: frame for number, (frame, _) in enumerate(reader, 1)}


def zlib_icrc(frame: bytes) -> bytes:
    packet = frame[ETHERNET_HEADER:-4]
    mask = VARIANT_BITS[packet[0] >> 4]
    masked = bytes(byte | bits for byte, bits in zip(packet, mask)) + packet[len(mask):]
    return zlib.crc32(8 * b"\xff" + masked).to_bytes(4, "little")


def scapy_icrc(frame: bytes) -> bytes:
    """A second opinion for a few frames: scapy is slow, and knows only IPv4."""
    return bytes(Ether(frame)[BTH].compute_icrc(None))
