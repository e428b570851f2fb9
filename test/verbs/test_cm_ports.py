# SPDX-License-Identifier: BSD-3-Clause
"""A port of the connection manager belongs to an address, on a host or in a container."""

from contextlib import ExitStack

import pytest

from harness import Namespace, eventually

from .probe import Probe

IN_USE = "EADDRINUSE"
REFUSED = "REJECTED 8"
NO_HOST = "ADDR_ERROR -113"
SPACES = "tcp", "udp", "ipoib", "ib"


@pytest.fixture
def containers(namespace):
    """Three namespaces, with 198.51.100.1, 2 and 3. No network joins them."""
    with ExitStack() as stack:
        made = [stack.enter_context(Namespace(beside=namespace)) for _ in range(3)]
        for number, container in enumerate(made, 1):
            container.ip("link add eth0 up type veth peer name far")
            container.ip(f"address add 198.51.100.{number}/24 dev eth0")
        yield made


def test_binds_conflict_between_processes_as_within_one(device, namespace):
    namespace.ip("address add 192.0.2.2/24 dev eth0")
    first, other = Probe(device), Probe(device)
    for bound, wanted, result in [
        ("bind 192.0.2.1 7", "bind 192.0.2.1 7", IN_USE),
        ("listen 192.0.2.1 7", "listen 192.0.2.2 7", "7"),
        ("listen 192.0.2.1 7", "listen 192.0.2.1 8", "8"),
        ("listen 192.0.2.1 7", "listen 192.0.2.1 7 udp", "7"),
        ("listen 127.0.0.1 7", "listen 127.0.0.2 7", "7"),
        ("bind 192.0.2.1 7", "bind 0.0.0.0 7", IN_USE),
        ("bind 0.0.0.0 7", "bind 127.0.0.1 7", IN_USE),
        ("bind 0.0.0.0 7", "bind ::1 7", "7"),
        ("bind :: 7", "bind ::1 7", IN_USE),
        ("bind :: 7", "bind 192.0.2.1 7", IN_USE),
        ("bind 0.0.0.0 7", "bind :: 7", IN_USE),
        ("listen :: 7 afonly", "listen 0.0.0.0 7", "7"),
        ("listen :: 7 late-afonly", "listen 0.0.0.0 7", "7"),
        ("bind :: 7 afonly", "bind ::1 7", IN_USE),
        ("bind 192.0.2.1 7 reuse", "bind 0.0.0.0 7 reuse", "7"),
        ("bind 192.0.2.1 7 reuse", "bind 192.0.2.1 7", IN_USE),
        ("bind 192.0.2.1 7", "bind 192.0.2.1 7 reuse", IN_USE),
        ("bind 192.0.2.1 7 reuse", "listen 0.0.0.0 7 reuse", IN_USE),
        ("listen 192.0.2.1 7 reuse", "bind 192.0.2.1 7 reuse", IN_USE),
    ]:
        for second in first, other:
            assert (first.ask(bound), second.ask(wanted)) == ("7", result), (bound, wanted)
            if result != IN_USE:
                second.ask("unbind")
            first.ask("unbind")


def test_a_shared_port_stays_taken_until_its_last_id_goes(device):
    first, other = Probe(device), Probe(device)
    assert first.ask("bind 192.0.2.1 7 reuse") == first.ask("bind 0.0.0.0 7 reuse") == "7"
    first.ask("unbind")
    assert (other.ask("bind 192.0.2.1 7"), other.ask("bind 127.0.0.1 7")) == (IN_USE, "7")
    first.kill()
    assert other.ask("bind 192.0.2.1 7") == "7"


def test_an_ephemeral_port_is_taken_only_on_its_address(device):
    first, other = Probe(device, name="first"), Probe(device)
    port = first.ask("listen 192.0.2.1 0")
    assert other.ask(f"bind 192.0.2.1 {port}") == IN_USE
    assert other.ask(f"listen 127.0.0.1 {port}") == port
    assert other.ask(f"connect 192.0.2.1 {port}") == "first"


def test_a_request_reaches_the_process_that_has_its_address(device, namespace):
    namespace.ip("address add 192.0.2.2/24 dev eth0")
    servers = {address: Probe(device, name=address)
               for address in ("192.0.2.1", "192.0.2.2", "127.0.0.1", "::1")}
    client = servers["192.0.2.1"]
    for space in SPACES:
        for address, server in servers.items():
            assert server.ask(f"listen {address} 4420 {space}") == "4420"
        assert [client.ask(f"connect {address} 4420 {space}") for address in servers] == [*servers]
    assert client.ask("connect 127.0.0.2 4420") == REFUSED


@pytest.mark.parametrize("wildcard", ["0.0.0.0", "::"])
def test_the_nodes_of_a_cluster_all_listen_on_one_port(device, containers, wildcard):
    nodes = [Probe(device, name=f"node{number}", network=container)
             for number, container in enumerate(containers, 1)]
    assert [node.ask(f"listen {wildcard} 4420") for node in nodes] == ["4420"] * 3
    for own, node in enumerate(nodes, 1):
        assert node.ask("connect 127.0.0.1 4420") == f"node{own}"
        for number in 1, 2, 3:
            assert node.ask(f"connect 198.51.100.{number} 4420") == f"node{number}"
    assert Probe(device, network=containers[0]).ask("bind 127.0.0.1 4420") == IN_USE
    # Neither the client's own wildcard nor a third node's stands in for a listener that has gone.
    nodes[1].ask("unbind")
    assert nodes[0].ask("connect 198.51.100.2 4420") == REFUSED
    assert nodes[1].ask("connect 127.0.0.1 4420") == REFUSED


def test_each_container_has_its_own_loopback(device, containers):
    for number, container in enumerate(containers):
        server = Probe(device, name=f"node{number}", network=container)
        assert server.ask("listen 127.0.0.1 4420") == "4420"
    for number, container in enumerate(containers):
        assert Probe(device, network=container).ask("connect 127.0.0.1 4420") == f"node{number}"


def test_given_addresses_make_hosts_within_one_namespace(device):
    nodes = [Probe(device, "--addr", f"203.0.113.{number}/24", name=f"node{number}")
             for number in (1, 2)]
    assert [node.ask("listen 0.0.0.0 4420") for node in nodes] == ["4420"] * 2
    assert Probe(device, "--addr", "203.0.113.1/24").ask("bind 0.0.0.0 4420") == IN_USE
    assert nodes[0].ask("connect 203.0.113.2 4420") == "node2"
    assert nodes[1].ask("connect 203.0.113.1 4420") == "node1"
    assert nodes[1].ask("connect 127.0.0.1 4420") == "node2"
    nodes[1].kill()
    assert Probe(device).ask("connect 192.0.2.1 4420") == "node1"


def test_a_container_is_refused_from_when_it_opens_the_device(device, containers):
    client = Probe(device, network=containers[0])
    assert client.ask("connect 198.51.100.2 4420") == NO_HOST
    server = Probe(device, name="server", network=containers[1])
    assert client.ask("connect 198.51.100.2 4420") == REFUSED
    assert client.ask("connect 198.51.100.2 4420 udp") == "UNREACHABLE 1"
    assert server.ask("listen 0.0.0.0 4420") == "4420"
    assert client.ask("connect 198.51.100.2 4420") == "server"
    server.kill()
    assert client.ask("connect 198.51.100.2 4420") == NO_HOST


def test_an_address_moves_between_containers(device, containers):
    old, new, client = (Probe(device, name=name, network=container)
                        for name, container in zip(["old", "new", "client"], containers))
    assert old.ask("listen 0.0.0.0 4420") == new.ask("listen 0.0.0.0 4420") == "4420"
    containers[0].ip("address add 203.0.113.1/24 dev eth0")
    containers[2].ip("address add 203.0.113.3/24 dev eth0")
    eventually(lambda: client.ask("resolve 203.0.113.1 4420") == "::ffff:203.0.113.3", "a route")
    assert client.ask("connect 203.0.113.1 4420") == "old"
    containers[0].ip("address del 203.0.113.1/24 dev eth0")
    eventually(lambda: client.ask("resolve 203.0.113.1 4420") == NO_HOST, "the address to go")
    containers[1].ip("address add 203.0.113.1/24 dev eth0")
    new.ask("event")
    assert client.ask("connect 203.0.113.1 4420") == "new"
