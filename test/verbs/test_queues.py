# SPDX-License-Identifier: BSD-3-Clause
"""Queues, states and hop limits, as Linux and an adapter have them."""

import pytest

from harness import LocalDevice, Namespace, eventually
from harness.tools import TOOLS, Tool, has_packet_socket, run_client_server
from harness.verbs import UROCE_RUN
from system.captures import dissect

from .topics import VERBS_API

DEFAULT_TTL, ETH0_HOP_LIMIT, METRIC = 77, 88, 9


def set_defaults(host):
    """Sets hop limits that differ from the kernel's, from the programs' and from each other."""
    host.run("sh", "-ec", f"""cd /proc/sys/net
        echo {DEFAULT_TTL} >ipv4/ip_default_ttl
        echo 0 >ipv6/conf/eth0/accept_dad
        echo 0 >ipv6/conf/eth0/disable_ipv6
        echo {ETH0_HOP_LIMIT} >ipv6/conf/eth0/hop_limit""")


@pytest.mark.parametrize("topic", ["queues", "transitions"])
def test_a_topic_passes_without_a_skip(device, topic):
    assert " 0 failed, 0 skipped" in device.run(VERBS_API, topic)


def test_a_controlled_qkey_is_accepted_with_cap_net_raw(namespace):
    with LocalDevice() as device:
        device.enter = namespace.enter
        output = device.run(VERBS_API, "transitions", "controlled_qkey")
    assert "accepted with CAP_NET_RAW" in output


def test_a_qp_reports_the_hop_limit_of_its_route(namespace, device):
    set_defaults(namespace)
    namespace.ip("address add 2001:db8::1/64 dev eth0 nodad")
    namespace.ip(f"route add 192.0.2.9 dev eth0 hoplimit {METRIC}")
    namespace.ip(f"route add 2001:db8::9 dev eth0 hoplimit {METRIC}")
    for peer, expected in {
            "::ffff:192.0.2.9": METRIC, "::ffff:192.0.2.8": DEFAULT_TTL,
            "2001:db8::9": METRIC, "2001:db8::8": ETH0_HOP_LIMIT}.items():
        device.run(VERBS_API, "hop_limits", "query", PEER=peer, HOP_LIMIT=str(expected))


def test_only_multicast_keeps_the_programs_hop_limit(namespace, device):
    set_defaults(namespace)
    device.run(VERBS_API, "hop_limits", "multicast", HOP_LIMIT=str(DEFAULT_TTL))


def pingpong(kind, gid, *options):
    command = (f"ibv_{kind}_pingpong", "-g", str(gid), "-n", "3", "-s", "500", *options)
    return Tool(command, command, "3 iters in")


RPING6 = Tool((*TOOLS["rping"].server, "-a", "::"), TOOLS["rping"].client, TOOLS["rping"].result,
              uses_cm=True)


@pytest.mark.parametrize("tool, server, version", [
    (TOOLS["rping"], "192.0.2.2", 4),
    (RPING6, "2001:db8::2", 6),
    # The link carries 1024 bytes, and Linux accepts a greater path MTU too.
    (pingpong("rc", 1, "-m", "4096"), "192.0.2.2", 4),
    (pingpong("ud", 2), "192.0.2.2", 6),
], ids=["cm-4", "cm-6", "rc-4", "ud-6"])
def test_packets_leave_with_the_hop_limit_of_their_route(namespace, private_device, tool, server,
                                                         version):
    """Only the client's route has a metric."""
    pcap = private_device.directory / "client.pcap"
    with Namespace(beside=namespace) as far:
        namespace.veth("eth0", "eth0", peer=far)
        for number, host in (1, namespace), (2, far):
            set_defaults(host)
            host.ip(f"address add 192.0.2.{number}/24 dev eth0")
            host.ip(f"address add 2001:db8::{number}/64 dev eth0 nodad")
        for peer in "192.0.2.2", "2001:db8::2":
            namespace.ip(f"route add {peer} dev eth0 hoplimit {METRIC}")
        run_client_server(tool, [*far.enter, UROCE_RUN, "--iface", "eth0"],
                          [*namespace.enter, UROCE_RUN, "--iface", "eth0", "--capture", pcap],
                          server, lambda: has_packet_socket(far.enter, "eth0"))
    fields = ("ip.src", "ip.ttl") if version == 4 else ("ipv6.src", "ipv6.hlim")
    # A client that came before its server may have taken the first name, for the host's frames.
    frames = [frame for file in pcap.parent.glob(f"{pcap.name}*")
              for frame in dissect(file, *fields, "infiniband.cm.req.prim_hoplim")]
    assert {(source[-1], int(limit)) for source, limit, _ in frames} == {
        ("1", METRIC), ("2", DEFAULT_TTL if version == 4 else ETH0_HOP_LIMIT)}
    assert {int(limit, 0) for _, _, limit in frames if limit} == (
        {METRIC} if tool.uses_cm else set())


def test_the_host_reports_a_group_that_is_joined_on_an_interface(namespace):
    """A switch that snoops on IGMP would send the device nothing otherwise."""
    namespace.veth("eth0", "eth0-peer")
    namespace.ip("address add 192.0.2.1/24 dev eth0")
    with LocalDevice() as device:
        device.enter = namespace.enter
        device.start("--iface", "eth0", "mckey", "-m", "239.1.2.3", "-b", "192.0.2.1")
        eventually(lambda: "239.1.2.3" in namespace.ip("maddress show dev eth0"), "the join")
