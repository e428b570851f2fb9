# SPDX-License-Identifier: BSD-3-Clause
"""Speaks RDMA netlink without libmnl, to a device whose argv[1] QPs are all in set 1."""

import errno
import os
import socket
import struct
import subprocess
import sys
import time
from collections.abc import Iterator

NETLINK_RDMA, SOL_NETLINK, EXT_ACK = 20, 270, 11
REQUEST, ACK, DUMP = 1, 4, 0x300
ERROR, DONE = 2, 3
GET, PORT_GET, RES_QP_GET, STAT_SET, STAT_GET = (5 << 10 | op for op in (1, 5, 10, 16, 17))
DEV_INDEX, DEV_NAME, PORT_INDEX, RES_QP, LQPN = 1, 2, 3, 19, 21
STAT_RES, COUNTER_ID, HWCOUNTERS, HWCOUNTER_INDEX = 75, 79, 80, 94


def attribute(kind: int, value: int | bytes) -> bytes:
    data = struct.pack("I", value) if isinstance(value, int) else value
    return struct.pack("HH", 4 + len(data), kind) + data


def attributes(data: bytes) -> Iterator[tuple[int, bytes]]:
    while data:
        length, kind = struct.unpack_from("HH", data)
        yield kind, data[4:length]
        data = data[length + 3 & ~3:]


def message(command: int, flags: int, *parts: bytes) -> bytes:
    body = b"".join(parts)
    return struct.pack("IHHII", 16 + len(body), command, REQUEST | flags, 7, 0) + body


def new_socket() -> socket.socket:
    made = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, NETLINK_RDMA)
    made.settimeout(60)
    return made


def receive(client: socket.socket) -> tuple[int, bytes]:
    data = client.recv(4096)
    length, kind, _, sequence, port = struct.unpack_from("IHHII", data)
    assert (length, sequence, port) == (len(data), 7, client.getsockname()[0])
    return kind, data[16:]


def refusal(command: int, flags: int, *parts: bytes) -> tuple[int, str]:
    with new_socket() as client:
        client.setsockopt(SOL_NETLINK, EXT_ACK, 1)
        client.send(message(command, flags, *parts))
        kind, body = receive(client)
    assert kind == ERROR
    return -struct.unpack_from("i", body)[0], dict(attributes(body[20:])).get(1, b"").decode()


device, port = attribute(DEV_INDEX, 0), attribute(PORT_INDEX, 1)
with new_socket() as client:
    # Two requests in one datagram, from two pieces.
    client.sendmsg([message(GET, 0, device), message(PORT_GET, ACK, device, port)], [], 0, (0, 0))
    replies = [receive(client) for _ in range(3)]
    assert [kind for kind, _ in replies] == [GET, PORT_GET, ERROR]
    assert dict(attributes(replies[0][1]))[DEV_NAME] == b"uroce0\0"
    assert replies[2][1][:4] == bytes(4)

    client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    client.send(message(RES_QP_GET, DUMP, device))
    qpns = set()
    while (reply := receive(client))[0] != DONE:
        for _, entry in attributes(dict(attributes(reply[1]))[RES_QP]):
            qpns.add(dict(attributes(entry))[LQPN])
    assert len(qpns) == int(sys.argv[1])
    client.send(message(RES_QP_GET, DUMP, device))

# No new socket gets the rest of the dump that was left unread.
for command, flags, body in (
        (GET, 0, b""), (GET, 0, attribute(DEV_INDEX, 1)), (GET, 0, attribute(DEV_INDEX, b"")),
        (GET, 0, struct.pack("HH", 200, DEV_INDEX)), (PORT_GET, 0, device),
        (STAT_GET, 0, device + attribute(PORT_INDEX, 2)), (STAT_GET, DUMP, device + port),
        (STAT_SET, 0, device + port), (RES_QP_GET, 0, device),
        (STAT_SET, 0, device + port + attribute(HWCOUNTERS, attribute(HWCOUNTER_INDEX, 0)))):
    assert refusal(command, flags, body)[0] == errno.EINVAL, (command, body)
assert refusal(RES_QP_GET, 0, device, attribute(LQPN, 0xffffffff))[0] == errno.ENOENT
assert refusal(5 << 10 | 1000, 0, device)[0] == errno.EOPNOTSUPP
code, text = refusal(STAT_GET, 0, device, port, attribute(STAT_RES, RES_QP),
                     attribute(COUNTER_ID, 1))
assert code == errno.EMSGSIZE
print(text)

# That dump's thread ends.
deadline = time.monotonic() + 60
while subprocess.run(f"grep -qs uroce-netlink /proc/{os.getpid()}/task/*/comm",
                     shell=True).returncode == 0:
    assert time.monotonic() < deadline
    time.sleep(0.01)
