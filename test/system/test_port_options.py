# SPDX-License-Identifier: BSD-3-Clause
"""The options of a DPDK port, and failures whose cause is at this end."""
import subprocess

import pytest
from scapy.layers.l2 import Dot1Q, Ether
from scapy.utils import rdpcap

from harness import memif

from .support import FAR, NEAR, assert_done, assert_refused, on_veth, run

ADDR = ["--addr", f"{NEAR}/24"]


def test_show_device_gives_what_the_options_set(start):
    uroce = start(*ADDR, "--rxq", 3, "--txq", 2, "--rxd", 256, "--txd", 128, "--mbuf-size", 3000,
                  "--total-num-mbufs", 8191, "--pause", "off", vdevs=["net_null7,no-rx=1"],
                  lcores=2)
    info = uroce.ask("/rdma/info", "uroce0")
    assert info | {"port": 0, "bus_address": "net_null7", "rxq": 3, "txq": 2, "rxd": 256,
                   "txd": 128,
                   "mbuf_size": 3000, "mbufs": 8191, "rss": "ipv4 ipv4-udp ipv6 ipv6-udp",
                   "steering": "software", "rx_offloads": "none", "tx_offloads": "none"} == info


@pytest.mark.parametrize("options, words", [
    (["--mtu", 4200], ["--mtu 4200", "bsize", "2030"]), (["--rxq", 2], ["--rxq 2", "at most 1"]),
    (["--txq", 2], ["--txq 2"]), (["--mbuf-size", 1024], ["--mbuf-size 1024", "1658"]),
    (["--pause", "on"], ["--pause", "not supported"]), (["--pfc", 3], ["--pfc", "not supported"]),
    (["--pause", "on", "--pfc", 3], ["exclude"]), (["--pfc", 8], ["pfc", "7"]),
    (["--priority", 3], ["--priority", "--vlan"]), (["--pause", "maybe"], ["pause", "maybe"]),
    (["--mac", "01:00:5e:00:00:01"], ["mac", "unicast"]), (["--mac", "zz"], ["mac", "zz"])])
def test_what_a_port_can_not_honour_is_refused_by_name(memif_socket, options, words):
    assert_refused(run(*ADDR, *options, vdevs=[memif(memif_socket, "server", 2048)]), *words)


@pytest.mark.parametrize("option", [
    "--rxq=2", "--mbuf-size=4096", "--mac=02:00:00:00:00:01", "--pfc=0"])
def test_a_pair_refuses_the_options_of_eals_ports(option):
    assert_refused(run("--pair", option), option.split("=")[0], "EAL")


def test_share_needs_a_port():
    assert_refused(run("--share", "--net", "127.0.0.9"), "--share needs a port")


def test_mac_and_priority_are_on_the_wire_and_the_interface_keeps_its_mac(
        wire, start_near, start_far, tmp_path):
    own = wire.link("near")["address"]
    far = start_far("--listen", "--vlan", 7)
    near = start_near("--vlan", 7, "--priority", 5, "--mac", "02:AA:bb:00:00:01")
    far.ask("/rdma/capture", "uroce0", file=tmp_path / "far.pcap")
    assert_done(near.run_flow(FAR, "write", count=3), 3)
    far.ask("/rdma/capture", "uroce0", "off")
    tags = {(frame[Ether].src == "02:aa:bb:00:00:01", frame[Dot1Q].vlan, frame[Dot1Q].prio)
            for frame in rdpcap(str(tmp_path / "far.pcap"))}
    assert tags == {(True, 7, 5), (False, 7, 0)}
    assert wire.link("near")["address"] == own


def test_each_qp_of_a_flow_has_its_own_udp_source_port(pair, tmp_path):
    pair.ask("/rdma/capture", "uroce0", file=tmp_path / "flow.pcap")
    assert_done(pair.run_flow(FAR, "write", count=200, qps=200), 200)
    pair.ask("/rdma/capture", "uroce0", "off")
    ports = subprocess.check_output(
        ["tshark", "-r", tmp_path / "flow.pcap", "-Y", "infiniband.reth", "-Tfields",
         "-e", "udp.srcport"],
        text=True, stderr=subprocess.DEVNULL).split()
    assert len(set(ports)) == 200


@pytest.mark.parametrize("op", ["write", "read"])
def test_a_failure_says_that_only_long_frames_go_unanswered(namespace, start, op):
    """The two ends have jumbo frames, and the bridge between them has not."""
    namespace.ip("link add bridge up type bridge")
    for side in "near", "far":
        namespace.veth(side, f"{side}-port", mtu=4200)
        namespace.ip(f"link set {side}-port master bridge")
    namespace.run("tc", "qdisc", "add", "dev", "far-port" if op == "write" else "near-port", "root",
                  "tbf", "rate", "1gbit", "burst", 2000, "limit", 100000)
    start("--addr", f"{FAR}/24", "--mtu", 4200, "--listen", **on_veth(namespace, "far"))
    near = start(*ADDR, "--mtu", 4200, **on_veth(namespace, "near"))
    assert "answers only short frames" in near.run_flow(FAR, op, size=4096, count=1)["reason"]


def test_a_failure_names_this_ends_own_drops(start):
    uroce = start("--pair")
    flow = uroce.add_flow(FAR, "read", size=1024, count=1, timeout=15)
    uroce.wait_flow(flow, "ready")
    uroce.ask("/rdma/impair", "uroce1", corrupt=100, seed=1)
    uroce.ask("/rdma/flow/start", flow)
    assert f"to {FAR}: this end dropped damaged frames" in uroce.wait_flow(flow)["reason"]
