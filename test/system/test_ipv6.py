# SPDX-License-Identifier: BSD-3-Clause
"""IPv6 between two processes, and among Linux hosts."""

import pytest

from harness import Namespace

from .captures import captured, dissect
from .support import (FAR, NEAR, OPS, assert_done, assert_ends_agree, assert_refused, drops,
                      on_veth, replies, run)

NEAR6 = "2001:db8::1"
FAR6 = "2001:db8::2"
LONG6 = "2001:db8:1111:2222:3333:4444:5555:6666"


def add_ipv6(namespace, interface, *prefixes):
    namespace.run("sh", "-c", f"cd /proc/sys/net/ipv6/conf/{interface} && "
                  "echo 0 >accept_dad && echo 0 >disable_ipv6")
    for prefix in prefixes:
        namespace.ip(f"addr add {prefix} dev {interface}")


def test_every_operation_runs_beside_ipv4(wire, start, tmp_path):
    far = start("--addr", f"{FAR6}/64,{FAR}/24", "--listen", **on_veth(wire, "far"))
    near = start("--addr", f"{NEAR}/24,{NEAR6}/64", **on_veth(wire, "near"))
    with captured(near, tmp_path / "pcap"):
        for op in OPS:
            report = near.run_flow(FAR6, op, size=3000, count=50, verify=1, dscp=46)
            assert_done(report, 50)
            assert report["to"] == FAR6
    assert set(dissect(tmp_path / "pcap", "ipv6.src", "ipv6.tclass.dscp",
                       only="infiniband.bth.destqp > 1")) == {(NEAR6, "46"), (FAR6, "46")}
    for to in (FAR, far.ask("/rdma/info", "uroce0")["link_local"]):
        assert_done(near.run_flow(to, "write", count=50, verify=1), 50)
    assert_ends_agree(near, far)
    assert drops(near.stats()) == drops(far.stats()) == {}


def test_impairments_reach_ipv6_in_a_vlan(wire, start):
    far = start("--addr", f"{FAR6}/64", "--vlan", 7, "--listen", **on_veth(wire, "far"))
    near = start("--addr", f"{NEAR6}/64", "--vlan", 7, **on_veth(wire, "near"))
    flow = near.add_flow(FAR6, "send", size=3000, count=200, verify=1, timeout=14)
    near.wait_flow(flow, "ready")
    near.ask("/rdma/impair", "uroce0", corrupt=2, ecn=2, seed=1)
    near.ask("/rdma/flow/start", flow)
    assert_done(near.wait_flow(flow), 200)
    sent, received = near.stats(), far.stats()
    assert drops(received) == {"drop_bad_icrc": sent["impair_corrupted"]}
    assert received["np_ecn_marked_roce_packets"] == sent["impair_marked"] > 0


def test_the_kernel_finds_and_pings_every_address(wire, start):
    add_ipv6(wire, "near", f"{NEAR6}/64")
    far = start("--addr", f"{FAR6}/64,2001:db8::1:3/64", **on_veth(wire, "far"))
    link_local = far.ask("/rdma/info", "uroce0")["link_local"]
    for address, size in ((FAR6, 0), ("2001:db8::1:3", 1452), (link_local, 57)):
        wire.ping(f"-s{size}", "-Inear", address)
        assert wire.link("far")["address"] in wire.ip(f"neigh show {address} dev near")


def test_each_ip_version_has_its_own_gateway(namespace, start, tmp_path):
    (tmp_path / "ini").write_text("[port0]\naddr = 198.51.100.2/24, 2001:db8:1::2/64\nlisten\n"
                                  "gateway = fe80::1\ngateway = 198.51.100.254\n")
    with Namespace(beside=namespace) as router:
        for interface in ("near", "far"):
            namespace.veth(interface, interface, peer=router)
        add_ipv6(router, "near", "192.0.2.254/24", "2001:db8::fe/64")
        add_ipv6(router, "far", "198.51.100.254/24", "2001:db8:1::fe/64", "fe80::1/64")
        router.run("sh", "-c", "cd /proc/sys/net && "
                   "echo 1 | tee ipv4/ip_forward ipv6/conf/all/forwarding")
        far = start("--config", tmp_path / "ini", **on_veth(namespace, "far"))
        near = start("--addr", f"{NEAR}/24,{NEAR6}/64", "--gateway", "192.0.2.254",
                     "--gateway", "2001:db8::fe", **on_veth(namespace, "near"))
        for to in ("2001:db8:1::2", "198.51.100.2"):
            assert_done(near.run_flow(to, "read", size=3000, count=100, verify=1), 100)
        assert_ends_agree(near, far)


@pytest.mark.parametrize("lines, word", [
    ("gateway = fe80::1\ngateway = fe80::2", "twice"),
    ("gateway = 2001:db8:9::1", "2001:db8:9::1")])
def test_a_second_or_distant_gateway_is_refused(tmp_path, lines, word):
    (tmp_path / "ini").write_text(f"[port0]\naddr = {NEAR6}/64\n{lines}\n")
    assert_refused(run("--config", tmp_path / "ini", "-i", vdevs=["net_ring0"]), word)


def test_listen_takes_an_ipv6_prefix(wire, start):
    start("--addr", f"{FAR6}/64,{FAR}/24", "--listen=2001:db8::/126", **on_veth(wire, "far"))
    near = start("--addr", f"{NEAR}/24,{NEAR6}/64", **on_veth(wire, "near"))
    assert_done(near.run_flow(FAR6, "write", count=1), 1)
    assert "reject" in near.run_flow(FAR, "write", count=1)["reason"]


def test_tables_with_the_longest_addresses_fit_80_columns():
    options = "--addr", f"{LONG6}/64,{LONG6[:-1]}7/64,{LONG6[:-1]}8/64", "--listen", "-i"
    script = f"""flow add uroce0 to {LONG6} op write count 100000
        start
        wait
        show qps uroce0
        show device uroce0
        show flows"""
    text = run(*options, vdevs=["net_ring0"], stdin=script).stdout
    assert text.count(LONG6) >= 3
    assert max(map(len, text.splitlines())) <= 80, text
    qps = replies(run(*options, "--json", vdevs=["net_ring0"], stdin=script))[2]
    assert [qp["peer"] for qp in qps["items"].values()] == [LONG6, LONG6]
