# SPDX-License-Identifier: BSD-3-Clause
"""uroce-run on a Linux interface and on a DPDK port."""

import json
import re

import pytest

from harness import Namespace, memif
from harness.tools import TOOLS, has_packet_socket, run_client_server
from harness.verbs import UROCE_RUN, WITHOUT_CAPABILITIES

from .launch import STEPS, assert_refused, output_of, paused, run_program

NEAR, FAR = "192.0.2.1", "192.0.2.2"
NO_NIC = "--no-pci --no-huge -m 64 --no-shconf"

pytestmark = pytest.mark.usefixtures("private_device")


@pytest.fixture
def hosts(namespace):
    """Two namespaces that a veth pair joins, each with an address on its eth0."""
    with Namespace(beside=namespace) as far:
        namespace.veth("eth0", "eth0", mtu=4200, peer=far)
        namespace.ip(f"address add {NEAR}/24 dev eth0")
        far.ip(f"address add {FAR}/24 dev eth0")
        yield namespace, far


def on_eth0(host, *options):
    return [*host.enter, UROCE_RUN, "--iface", "eth0", *options]


def on_port(eal, *options):
    return [UROCE_RUN, "--eal", eal, *options]


def kernel_count(host, name):
    return json.loads(host.run("nstat", "-asjz", name))["kernel"][name]


@pytest.mark.parametrize("tool", ["rping", "write_bw"])
def test_a_client_and_a_server_work_between_two_interfaces(hosts, tool):
    near, far = hosts
    run_client_server(TOOLS[tool], on_eth0(far, "--require-traffic"),
                      on_eth0(near, "--require-traffic"), FAR,
                      lambda: has_packet_socket(far.enter, "eth0"))
    assert kernel_count(far, "UdpNoPorts") == kernel_count(near, "UdpNoPorts") == 0


def test_a_peer_is_reached_through_the_default_gateway(namespace):
    with Namespace(beside=namespace) as near, Namespace(beside=namespace) as far:
        namespace.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        for name, host, subnet in ("near", near, "192.0.2"), ("far", far, "198.51.100"):
            namespace.veth(name, "eth0", peer=host)
            namespace.ip(f"address add {subnet}.254/24 dev {name}")
            host.ip(f"address add {subnet}.1/24 dev eth0")
            host.ip(f"route add default via {subnet}.254")
        run_client_server(TOOLS["rping"], on_eth0(far), on_eth0(near), "198.51.100.1",
                          lambda: has_packet_socket(far.enter, "eth0"))


def test_one_process_owns_an_interface_and_others_may_only_query_it(hosts):
    near, far = hosts
    near.ip("link set eth0 address 02:00:00:00:00:07")
    with paused(*on_eth0(near), STEPS, "start", "pause"):
        second = run_program(*on_eth0(near), STEPS, "start")
        shown = output_of(*on_eth0(near), "ibv_devinfo", "-v")
        pings = far.run("ping", "-c2", "-i0.05", NEAR)
    assert second.returncode == 1 and "UDP port 4791 on eth0 is in use" in second.stderr
    assert re.search(r"active_mtu:\s+4096", shown)
    assert "fe80::ff:fe00:7," in shown and f"::ffff:{NEAR}," in shown
    assert "2 received" in pings and "duplicates" not in pings


def test_uroce_stat_finds_a_process_on_an_interface(hosts, private_device):
    with paused(*on_eth0(hosts[0]), STEPS, "send", "pause"):
        counters = private_device.stats()
        info = json.loads(private_device.stat("-f", "eth0", "-j", "cmd", "/rdma/info,uroce0"))
    assert (counters["sent_pkts"], info["driver"], info["mtu"]) == (1, "net_af_packet", 4200)


def test_the_child_of_a_fork_is_told_that_the_port_is_its_parents(hosts):
    result = run_program(*on_eth0(hosts[0]), STEPS, "send", "fork", "start")
    assert result.returncode == 1 and "its parent's DPDK port" in result.stderr


def test_an_unusable_interface_is_refused(hosts):
    near, _ = hosts
    assert_refused(run_program(*near.enter, *WITHOUT_CAPABILITIES,
                               UROCE_RUN, "--iface", "eth0", "true"), "CAP_NET_RAW")
    near.ip("address flush dev eth0")
    assert_refused(run_program(*on_eth0(near), "true"), "'eth0' has no address")
    near.ip("link set eth0 mtu 300")
    assert_refused(run_program(*on_eth0(near, "--addr", f"{NEAR}/24"), "true"), "MTU of 300")


def test_eal_leaves_the_program_as_it_was(hosts):
    steps = [STEPS, "getopt", "state", "send", "state"]
    before, after = output_of(*on_eth0(hosts[0]), *steps).splitlines()
    assert before == after and "getopt 5 0 120" in after


@pytest.mark.parametrize("steps", [("dpdk", "send", "dpdk"), ("send", "dpdk", "dpdk")])
def test_the_programs_own_dpdk_and_the_ports_do_not_meet(hosts, steps):
    result = run_program(*on_eth0(hosts[0]), STEPS.with_name("steps-dpdk"), *steps)
    assert (result.returncode, result.stdout) == (0, 2 * "net_null7\n"), result.stderr


def test_eals_threads_keep_no_process_alive(hosts):
    assert output_of(*on_eth0(hosts[0]), STEPS, "send", "pthread_exit") == "sent\n"


def test_a_sanitized_program_runs_on_an_interface(hosts):
    output_of(*on_eth0(hosts[0], "--require-traffic"), STEPS.with_name("steps-asan"), "send")


@pytest.mark.parametrize("tool", ["rping", "send_bw"])
def test_a_client_and_a_server_work_over_memif(namespace, private_device, tool):
    def end(role, addr):
        return [*namespace.enter, *on_port(f"{NO_NIC} --vdev {memif(socket, role)}", "--addr",
                                           f"{addr}/24", "--mtu", "4200", "--require-traffic")]

    socket = private_device.directory / "memif"
    run_client_server(TOOLS[tool], end("server", FAR), end("client", NEAR),
                      FAR if TOOLS[tool].uses_cm else "127.0.0.1")
    assert not socket.exists()


@pytest.mark.parametrize("eal, cause", [
    ("--bogus", "--bogus"),
    (NO_NIC, "no port"),
    (f"{NO_NIC} --vdev net_absent", "net_absent"),
    (f"{NO_NIC} --vdev net_null0 --vdev net_null1", "2 ports"),
    (f"{NO_NIC} --vdev net_null0 stray", "'stray'"),
])
def test_bad_eal_options_are_refused_before_the_program_starts(eal, cause):
    assert_refused(run_program(*on_port(eal, "--addr", f"{NEAR}/24"), "echo", "started"), cause)
