# SPDX-License-Identifier: BSD-3-Clause
"""uroce among Linux hosts: ping, a router and VLANs."""

import pytest

from harness import Namespace, eventually

from .support import FAR, NEAR, assert_done, assert_ends_agree, drops, on_veth


@pytest.mark.parametrize("size", [0, 56, 1472])
def test_the_kernel_can_ping_every_address(wire, start, size):
    wire.ip(f"addr add {NEAR}/24 dev near")
    far = start("--addr", f"{FAR}/24,192.0.2.3/24", **on_veth(wire, "far"))
    for address in (FAR, "192.0.2.3"):
        wire.ping(f"-s{size}", address)
    assert wire.link("far")["address"] in wire.ip(f"neigh show {FAR}")
    counters = far.stats()
    # An ARP request and three echoes for each address.
    assert (counters["rcvd_other_pkts"], counters["sent_other_pkts"]) == (8, 8)
    assert (counters["rcvd_pkts"], drops(counters)) == (0, {})


def test_a_flow_crosses_a_router(namespace, start):
    with Namespace(beside=namespace) as router:
        for interface, gateway in (("near", "192.0.2.254"), ("far", "198.51.100.254")):
            namespace.veth(interface, interface, peer=router)
            router.ip(f"addr add {gateway}/24 dev {interface}")
        router.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        far = start("--addr", "198.51.100.2/24", "--gateway", "198.51.100.254", "--listen",
                    **on_veth(namespace, "far"))
        near = start("--addr", f"{NEAR}/24", "--gateway", "192.0.2.254",
                     **on_veth(namespace, "near"))
        for op in ("write", "read"):
            report = near.run_flow("198.51.100.2", op, size=3000, count=100, verify=1, dscp=26)
            assert_done(report, 100)
        assert_ends_agree(near, far)


def test_a_flow_runs_within_a_vlan_at_the_full_mtu(start_near, start_far):
    far = start_far("--vlan", 100, "--mtu", 4200, "--listen")
    near = start_near("--vlan", 100, "--mtu", 4200)
    assert_done(near.run_flow(FAR, "write", size="64K", count=20, verify=1), 20)
    assert_ends_agree(near, far)


@pytest.mark.parametrize("near_options", [[], ["--vlan", 200]], ids=["untagged", "another"])
def test_a_vlan_keeps_others_out(start_near, start_far, near_options):
    far = start_far("--vlan", 100, "--listen")
    start_near(*near_options).add_flow(FAR, "write")
    eventually(lambda: far.stats()["drop_not_ours"], "the ARP request to be dropped")
    assert far.stats()["rcvd_other_pkts"] == far.stats()["sent_other_pkts"] == 0
