# SPDX-License-Identifier: BSD-3-Clause
"""The GID table has the host's addresses, and changes with them."""

import ipaddress
import json

import pytest

from harness import LocalDevice, Namespace

from .probe import Probe

PORT = "/sys/class/infiniband/uroce0/ports/1"
LINK_LOCAL = "fe80::75:72ff:fe6f:6365"
CHANGED = "GID table change on 1;" * 2


def enable_ipv6(namespace, *interfaces):
    for name in interfaces:
        namespace.ip(f"link set {name} addrgenmode none")
        namespace.run("sh", "-c", f"echo 0 >/proc/sys/net/ipv6/conf/{name}/disable_ipv6")


def host_addresses(namespace):
    return {(address["local"], link["ifindex"])
            for link in json.loads(namespace.ip("-json address")) for address in link["addr_info"]}


def gids_in_sysfs(device, namespace, *options):
    """The GID table in the form of Probe.gids(), as another process reads it from sysfs."""
    lines = device.run(*options, "sh", "-c", f"cd {PORT} && grep -r . gids gid_attrs").splitlines()
    files = dict(line.split(":", 1) for line in lines)
    indices = {link["ifname"]: link["ifindex"] for link in json.loads(namespace.ip("-json link"))}
    table = {}
    for index in range(255):
        gid = ipaddress.IPv6Address(files[f"gids/{index}"])
        if not gid.is_unspecified:
            assert files[f"gid_attrs/types/{index}"] == "RoCE v2"
            table[index] = str(gid.ipv4_mapped or gid), indices[files[f"gid_attrs/ndevs/{index}"]]
    return table


def test_every_address_of_every_interface_has_a_gid(device, namespace):
    namespace.veth("eth1", "eth2")
    enable_ipv6(namespace, "eth0", "eth1", "eth2")
    commands = [f"address add {address} dev eth{n % 3} {flags}" for n in range(2, 22)
                for address, flags in [(f"198.51.100.{n}/24", ""), (f"2001:db8::{n}/64", "nodad")]]
    commands += ["address add fe80::7/64 dev eth1 nodad", "address add fe80::7/64 dev eth2 nodad",
                 "address add 203.0.113.1 peer 203.0.113.2 dev eth1 label eth1:far"]
    (device.directory / "commands").write_text("\n".join(commands))
    namespace.run("ip", "-batch", device.directory / "commands")
    probe, eth0 = Probe(device), namespace.link("eth0")["ifindex"]
    gids = probe.gids()
    assert (gids[0], gids[1]) == ((LINK_LOCAL, eth0), ("192.0.2.1", eth0))
    assert sorted(gids.values()) == sorted({*host_addresses(namespace), gids[0]})
    assert len(gids) > 45 and gids_in_sysfs(device, namespace) == gids
    for address in "198.51.100.20", "2001:db8::20", "203.0.113.1":
        assert probe.ask(f"resolve {address} 1").removeprefix("::ffff:") == address
    assert probe.ask("bind 203.0.113.2 1") == "EADDRNOTAVAIL"


def test_a_host_with_only_ipv6_has_its_interface(namespace):
    namespace.veth("eth0", "far")
    enable_ipv6(namespace, "eth0")
    namespace.ip("address add 2001:db8::1/64 dev eth0 nodad")
    eth0 = namespace.link("eth0")["ifindex"]
    with LocalDevice(namespace.enter) as device:
        gids = Probe(device).gids()
        assert [gids[0], gids[1], gids[2]] == [
            (LINK_LOCAL, eth0), ("127.0.0.1", 1), ("2001:db8::1", eth0)]
        assert device.run("rdma", "link").split()[-2:] == ["netdev", "eth0"]
        device.pair("ibv_rc_pingpong", "-g", 2, "-n", 5, port=18515)


@pytest.mark.parametrize("options", [(), ("--iface", "eth0")])
def test_the_table_follows_the_host(device, namespace, options):
    enable_ipv6(namespace, "eth0")
    eth0 = namespace.link("eth0")["ifindex"]
    probe = Probe(device, *options, network=namespace)
    expected = probe.gids()
    first = len(expected)

    def change(command, index, address):
        probe.tell("event")
        namespace.ip(f"address {command} dev eth0")
        assert probe.answer() == CHANGED
        if address:
            expected[index] = address, eth0
        else:
            del expected[index]
        assert probe.gids() == expected and probe.ask("events") == "0"
        # Another process has the same indices, although that process has not seen the changes.
        device.enter = namespace.enter
        assert gids_in_sysfs(device, namespace, *options) == expected

    change("add 198.51.100.1/24", first, "198.51.100.1")
    change("add 2001:db8::1/64 nodad", first + 1, "2001:db8::1")
    change("add 203.0.113.1/24", first + 2, "203.0.113.1")
    change("del 198.51.100.1/24", first, None)
    assert probe.ask(f"ah {first} ::ffff:198.51.100.9") == "ENODATA"
    assert probe.ask("bind 198.51.100.1 1") == "EADDRNOTAVAIL"
    change("del 192.0.2.1/24", 1, None)
    change("add 192.0.2.5/24", 1, "192.0.2.5")
    assert Probe(device, *options).gids() == expected


@pytest.mark.parametrize("options", [(), ("--iface", "eth0")])
def test_a_new_address_serves_at_once(device, namespace, options):
    probe = Probe(device, *options, network=namespace)
    index = len(probe.gids())
    namespace.ip("address add 198.51.100.1/24 dev eth0")
    assert probe.ask(f"ah {index} ::ffff:198.51.100.9") == "ok"
    assert probe.ask("listen 0.0.0.0 7") == "7"
    namespace.ip("address add 203.0.113.1/24 dev eth0")
    assert probe.ask("connect 203.0.113.1 7") == "probe"


def test_a_peer_reaches_an_address_that_the_interface_got_later(device, namespace):
    with Namespace(beside=namespace) as other:
        namespace.veth("eth1", "eth1", peer=other)
        namespace.ip("address add 198.51.100.1/24 dev eth1")
        other.ip("address add 203.0.113.2/24 dev eth1")
        server = Probe(device, "--iface", "eth1", name="server", network=namespace)
        assert server.ask("listen 0.0.0.0 7") == "7"
        namespace.ip("address add 203.0.113.1/24 dev eth1")
        assert server.ask("event") == CHANGED
        client = Probe(device, "--iface", "eth1", network=other)
        assert client.ask("connect 203.0.113.1 7") == "server"


def test_indices_outlast_the_processes(device, namespace):
    for address in "198.51.100.1", "203.0.113.1":
        namespace.ip(f"address add {address}/24 dev eth0")
    before = gids_in_sysfs(device, namespace)
    namespace.ip("address del 198.51.100.1/24 dev eth0")
    assert before.pop(2)[0] == "198.51.100.1" and gids_in_sysfs(device, namespace) == before
    # While no process has the device open, GID 1 does not stay empty.
    namespace.ip("address del 192.0.2.1/24 dev eth0")
    assert Probe(device).gids()[1][0] == "203.0.113.1"


def test_a_further_loopback_address_gets_a_gid_when_it_is_used(device):
    probe = Probe(device)
    before = probe.gids()
    assert probe.ask("bind 127.0.0.9 7") == "7"
    assert probe.ask("event") == CHANGED and probe.gids() == {**before, 254: ("127.0.0.9", 1)}


def test_addresses_that_find_no_room_still_connect(device, namespace):
    (device.directory / "commands").write_text(
        "\n".join(f"address add 198.18.{n // 100}.{n % 100 + 1}/32 dev eth0" for n in range(300)))
    namespace.run("ip", "-batch", device.directory / "commands")
    gids = Probe(device).gids()
    assert len(gids) == 255 and "198.18.2.100" not in {address for address, _ in gids.values()}
    server = device.serve("rping", "-s", "-C", 1)
    device.run("rping", "-c", "-C", 1, "-V", "-a", "198.18.2.100")
    server.wait()
