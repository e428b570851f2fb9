# SPDX-License-Identifier: BSD-3-Clause
"""Captures frames, and asks tshark and scapy what they make of them."""

import ctypes
import os
import socket
import struct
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


def open_packet_socket(namespace: str, interface: str) -> socket.socket:
    """Leaves the calling thread in the namespace."""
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
    """The kernel holds every frame until the end, so none is lost to a slow or late reader."""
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
    """Those fields of each frame that matches."""
    output = output_of(
        "tshark", "-n", "-r", str(pcap), "-Y", display_filter, "-o", "ip.check_checksum:TRUE",
        # It takes any empty send for a malformed RPC, from rxe too.
        "--disable-protocol", "rpcordma",
        "-T", "fields", *(f"-e{field}" for field in fields))
    return [dict(zip(fields, line.split("\t"), strict=True)) for line in output.splitlines()]


def icrc_verdicts(pcap: Path, numbers: set[int]) -> dict[int, bool]:
    """For each of these frames, numbered as by tshark: whether scapy computes the same ICRC."""
    with closing(RawPcapReader(str(pcap))) as reader:
        return {number: Ether(frame)[BTH].compute_icrc(None) == frame[-4:]
                for number, (frame, _) in enumerate(reader, 1) if number in numbers}
