# SPDX-License-Identifier: BSD-3-Clause
"""Telemetry and HTTP clients that stall, that leave in mid-reply, and that are one too many."""

import socket
import struct
from contextlib import ExitStack, closing, suppress

import pytest

from harness import LocalDevice, Telemetry, eventually
from harness.waiting import TIMEOUT
from verbs.app import VerbsApp

from .monitors import exporting, free_address, get
from .support import FAR, start_load, wait_for_more

LONG_REPLY = b"/rdma/stats/desc,uroce0"


def dial(path):
    client = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    # With a timeout, connect() would not wait for room in the listener's backlog.
    client.connect(str(path))
    client.settimeout(TIMEOUT)
    return client


def stall(path):
    """A client that asks for more than its socket holds, so the server blocks in a write."""
    client = dial(path)
    assert client.recv(1024)
    for _ in range(40):
        client.send(LONG_REPLY)
    return client


def leave_in_mid_reply(path):
    for _ in range(20):
        with dial(path) as client, suppress(ConnectionError):
            client.send(LONG_REPLY)


def is_served(path):
    with suppress(ValueError, ConnectionError, BlockingIOError), closing(Telemetry(path)) as client:
        return client.ask("/rdma/list")[0] == "uroce0"


def socket_of(uroce):
    return uroce.directory / "dpdk" / uroce.prefix / "dpdk_telemetry.v2"


def test_stalled_clients_of_uroce_only_take_their_slots(start):
    uroce = start("--pair")
    start_load(uroce, rate=1000)
    with ExitStack() as stack:
        # The tenth client is the harness's own.
        stalled = [stack.enter_context(stall(socket_of(uroce))) for _ in range(9)]
        wait_for_more(uroce, "sent_pkts")
        assert not is_served(socket_of(uroce))
        stalled[0].close()
        eventually(lambda: is_served(socket_of(uroce)), "the slot of the client that left")
        leave_in_mid_reply(socket_of(uroce))
        eventually(lambda: is_served(socket_of(uroce)), "a free slot")
        wait_for_more(uroce, "sent_pkts")
        uroce.stop()


def test_uroce_turns_the_eleventh_client_away(start):
    uroce = start("--pair")
    clients = [uroce.connect() for _ in range(9)]
    with dial(socket_of(uroce)) as eleventh:
        assert eleventh.recv(1024) == b""
    assert all(client.ask("/rdma/list") for client in clients)
    clients[0].close()
    eventually(lambda: is_served(socket_of(uroce)), "a free slot")


def test_stalled_clients_of_a_verbs_program_harm_nobody():
    with LocalDevice() as device, ExitStack() as stack:
        app = VerbsApp(device)
        path = device.directory / "dpdk" / "local" / "dpdk_telemetry.v2"
        idle = stack.enter_context(closing(Telemetry(path)))
        for _ in range(31):
            stack.enter_context(stall(path))
        assert is_served(path)
        with pytest.raises(ConnectionError):
            idle.ask("/rdma/list")
        leave_in_mid_reply(path)
        assert is_served(path)
        assert app.do("write(3)") == [0] * 3
        app.program.wait()


def test_http_clients_that_stall_or_leave_in_mid_reply_harm_nobody(pair):
    address = free_address()
    host, port = address.split(":")
    pair.wait_flow(pair.add_flow(FAR, "write", qps=32), "ready")

    def ask_without_reading(requests):
        client = socket.socket()
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.settimeout(TIMEOUT)
        client.connect((host, int(port)))
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: x\r\n\r\n" * requests)
        assert client.recv(4) == b"HTTP"
        return client

    with exporting(pair.directory, address), ask_without_reading(40):
        for _ in range(5):
            with ask_without_reading(2) as client:
                client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        assert "rdma_qp_sent_pkts_total" in get(address, "/metrics")[1]
