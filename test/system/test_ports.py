# SPDX-License-Identifier: BSD-3-Clause
"""The MTU that a device offers on each kind of port, and ports whose link or peer goes away."""

import pytest

from harness import BUILD, LocalDevice, af_packet, eventually

from .support import FAR, NEAR, assert_done, on_memif, on_veth, wait_for_messages

ETHERNET_HEADER = 14
VLAN_TAG = 4
LISTEN = ["--listen", "--addr"]
JUMBO = ["--mtu", 4200, "--listen", "--addr"]


def wait_for_link(uroce, state):
    eventually(lambda: uroce.ask("/rdma/info", "uroce0")["state"] == state, f"link {state}")


def check_largest_mtu(near, roce_mtu):
    """A flow chooses `roce_mtu` by itself, and packets of that size arrive whole."""
    flow = near.start_flow(FAR, "write", size="64K", count=4, verify=1)
    assert_done(near.wait_flow(flow), 4)
    [qp] = near.qps().values()
    assert 0 <= qp["sent_pkts"] - qp["retransmitted_pkts"] - 4 * 65536 // roce_mtu <= 4


def assert_largest_link_mtu(start, mtu, **port):
    with pytest.raises(AssertionError, match=f"--mtu {mtu + 1} is too large: .* MTU of {mtu}\n"):
        start("--mtu", mtu + 1, "--addr", f"{NEAR}/24", **port)


@pytest.mark.parametrize("framesz, interface_mtu, link_mtu, roce_mtu", [
    (2048, 4200, 1982 - ETHERNET_HEADER, 1024),
    (8192, 1500, 1500, 1024),
    (8192, 1000, 1000, 512),
    (8192, 2200, 2200, 2048),
    (8192, 9000, 8126 - ETHERNET_HEADER, 4096),
])
def test_af_packet_offers_what_its_frames_and_its_interface_carry(
    namespace, start, framesz, interface_mtu, link_mtu, roce_mtu
):
    namespace.veth("near", "far", interface_mtu)
    port = on_veth(namespace, "near", framesz=framesz)
    assert_largest_link_mtu(start, link_mtu, **port)
    start("--mtu", link_mtu, *LISTEN, f"{FAR}/24", **on_veth(namespace, "far", framesz=framesz))
    check_largest_mtu(start("--mtu", link_mtu, *LISTEN, f"{NEAR}/24", **port), roce_mtu)


def test_af_packet_with_no_arguments_offers_what_its_default_frames_carry(wire, start):
    start(*LISTEN, f"{FAR}/24", vdevs=["net_af_packet0,iface=far"], enter=wire.enter)
    near = start(*LISTEN, f"{NEAR}/24", vdevs=["net_af_packet0,iface=near"], enter=wire.enter)
    check_largest_mtu(near, 1024)


@pytest.mark.parametrize("bsize, roce_mtu", [(1024, 512), (2048, 1024), (4096, 2048)])
def test_memif_offers_what_its_buffers_carry(memif_socket, start, bsize, roce_mtu):
    mtu = bsize - ETHERNET_HEADER - VLAN_TAG
    start("--mtu", mtu, *LISTEN, f"{FAR}/24", **on_memif(memif_socket, "server", bsize))
    assert_largest_link_mtu(start, mtu, **on_memif(memif_socket, "client", bsize))
    near = start("--mtu", mtu, *LISTEN, f"{NEAR}/24", **on_memif(memif_socket, "client", bsize))
    check_largest_mtu(near, roce_mtu)


def test_the_default_mtu_is_1500_even_on_a_jumbo_link(start_near, start_far):
    start_far("--listen")
    near = start_near()
    assert near.ask("/rdma/info", "uroce0")["mtu"] == 1500
    check_largest_mtu(near, 1024)


def test_a_peer_with_a_smaller_mtu_gets_packets_that_fit_or_says_why_not(start_near, start_far):
    start_far("--listen")
    near = start_near("--mtu", 4200)
    report = near.run_flow(FAR, "write", size="64K", count=4, verify=1)
    if report["state"] == "failed":
        assert "mtu" in report["reason"].lower()
    else:
        assert_done(report, 4)
    assert_done(near.run_flow(FAR, "write", size="64K", count=4, verify=1, mtu=1024), 4)


@pytest.mark.parametrize("ending", ["stop", "kill"])
@pytest.mark.parametrize("leaver", ["server", "client"])
@pytest.mark.parametrize("attempt", range(2))  # the peer's exit races with the poll loop
def test_a_memif_survivor_outlives_its_peer(memif_socket, start, leaver, ending, attempt):
    server = start(*JUMBO, f"{FAR}/24", **on_memif(memif_socket, "server"))
    client = start(*JUMBO, f"{NEAR}/24", **on_memif(memif_socket, "client"))
    peer, survivor, to = (server, client, FAR) if leaver == "server" else (client, server, NEAR)
    flow = survivor.start_flow(to, "write", size="64K", timeout=13)
    wait_for_messages(survivor, flow)
    wait_for_link(survivor, "up")
    getattr(peer, ending)()
    report = survivor.wait_flow(flow)
    assert report["state"] == "failed" and report["reason"]
    wait_for_link(survivor, "down")
    assert survivor.stats()["link_downed"] == 1
    survivor.stop()


def test_a_link_that_goes_down_is_counted_and_carries_traffic_again(wire, start_near, start_far):
    start_far("--listen")
    near = start_near()
    wait_for_link(near, "up")
    wire.ip("link set far down")
    wait_for_link(near, "down")
    wire.ip("link set far up")
    wait_for_link(near, "up")
    assert near.stats()["link_downed"] == 1
    assert_done(near.run_flow(FAR, "write", count=100, verify=1), 100)


def test_a_memif_server_takes_a_second_client(memif_socket, start):
    start(*JUMBO, f"{FAR}/24", **on_memif(memif_socket, "server"))
    for _ in range(2):
        client = start(*JUMBO, f"{NEAR}/24", **on_memif(memif_socket, "client"))
        assert_done(client.run_flow(FAR, "send", size="8K", count=100, verify=1), 100)
        client.stop()


def test_two_ports_of_one_process_are_two_devices(wire, start):
    uroce = start("--addr", f"{NEAR}/24", "--addr", f"{FAR}/24", "--listen", "--name", "lab",
                  vdevs=[af_packet(end, framesz=2048) for end in ("near", "far")],
                  enter=wire.enter, lcores=2)
    assert uroce.ask("/rdma/list") == ["lab0", "lab1"]
    for device, interface in (("lab0", "near"), ("lab1", "far")):
        assert uroce.ask("/rdma/info", device)["mac"].lower() == wire.link(interface)["address"]
    assert_done(uroce.run_flow(FAR, "read", "lab0", count=100, verify=1), 100)
    assert_done(uroce.run_flow(NEAR, "read", "lab1", count=100, verify=1), 100)


# Takes, on lo, the fanout group that DPDK will choose for `near`, and then becomes its arguments.
TAKE_FANOUT_GROUP = ["/usr/bin/python3", "-c", """
import os, socket, sys
SOL_PACKET, PACKET_FANOUT = 263, 18
taken = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
taken.bind(("lo", 0x88b5))
taken.setsockopt(SOL_PACKET, PACKET_FANOUT, (os.getpid() ^ socket.if_nametoindex("near")) & 0xffff)
taken.set_inheritable(True)
os.execvp(sys.argv[1], sys.argv[1:])"""]


def test_af_packet_starts_though_another_interface_has_its_fanout_group(wire, start, start_far):
    start_far("--listen")
    near = start("--addr", f"{NEAR}/24", vdevs=[af_packet("near", framecnt=128) + ",qpairs=2"],
                 lcores=2, enter=[*wire.enter, *TAKE_FANOUT_GROUP])
    assert_done(near.run_flow(FAR, "write", qps=8, count=100), 100)


def test_iface_starts_though_another_interface_has_its_fanout_group(wire):
    wire.ip(f"address add {NEAR}/24 dev near")
    with LocalDevice() as device:
        device.enter = [*wire.enter, *TAKE_FANOUT_GROUP]
        device.run("--iface", "near", BUILD / "test" / "verbs" / "run" / "steps", "send")


def test_a_port_without_an_address_is_no_device(start):
    uroce = start("--addr", f"{NEAR}/24", vdevs=["net_ring0", "net_ring1"])
    assert uroce.ask("/rdma/list") == ["uroce0"]
