# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's other virtual ports, each with its default options."""
import json
import os
import time

import pytest

from harness import af_packet, eventually
from harness.release import IS_DEBIAN_12

from .support import FAR, NEAR, assert_done, drops, on_veth, wait_for_messages

VARIANTS = [(1, []), (2, ["--vlan", 5])]
variants = pytest.mark.parametrize("lcores, options", VARIANTS, ids=["1-lcore", "2-lcores-vlan"])
FAR6 = "2001:db8::2"
NEAR_ADDRS, FAR_ADDRS = f"{NEAR}/24,2001:db8::1/64", f"{FAR}/24,{FAR6}/64"


def needs_root(what):
    if os.geteuid() != 0:
        pytest.skip(f"only root can {what}")


def frames_sent(namespace, interface):
    [link] = json.loads(namespace.ip(f"-json -s link show {interface}"))
    return link["stats64"]["tx"]["packets"]


def assert_flows_pass(near, far, device="uroce0", far_device="uroce0"):
    for source, at, to in (near, device, FAR), (near, device, FAR6), (far, far_device, NEAR):
        for op in "read", "write", "send":
            assert_done(source.run_flow(to, op, at, size="24K", qps=4, count=40, verify=1,
                                        timeout=18), 40)
    assert not drops(near.stats(device)).keys() & {"drop_malformed", "drop_bad_icrc"}


@variants
def test_tap(start, namespace, lcores, options):
    needs_root("make a tap")
    near = start("--addr", NEAR_ADDRS, "--listen", *options, vdevs=["net_tap0,iface=tap0"],
                 lcores=lcores, enter=namespace.enter)
    far = start("--addr", FAR_ADDRS, "--listen", *options, **on_veth(namespace, "tap0"))
    assert_flows_pass(near, far)


@variants
def test_af_xdp(start, namespace, lcores, options):
    needs_root("load an XDP program")
    namespace.veth("near", "far")
    near = start("--addr", NEAR_ADDRS, "--listen", *options, vdevs=["net_af_xdp0,iface=near"],
                 lcores=lcores, enter=[*namespace.enter, *PRIVATE_BPF_FS])
    far = start("--addr", FAR_ADDRS, "--listen", *options, **on_veth(namespace, "far"))
    assert_flows_pass(near, far)
    # The kernel drops, uncounted, what lies outside the memory that it was told of.
    count = near.ask("/rdma/info", "uroce0")["mbufs"]
    assert_done(near.run_flow(FAR, "write", size="16K", qps=4, count=count // 4), count // 4)
    eventually(
        lambda: near.stats(group="xstats")["tx_good_packets"] == frames_sent(namespace, "near"),
        "the kernel to have sent every frame")


# libxdp pins its programs there, and would leave them to the host.
PRIVATE_BPF_FS = ["unshare", "-m", "sh", "-c", 'mount -t bpf bpf /sys/fs/bpf && exec "$@"', "-"]


@pytest.mark.parametrize("queues, lcores, options", [
    (1, (1, 1), []), (1, (2, 2), ["--mtu", 4200]), (2, (2, 2), ["--mtu", 9000, "--vlan", 5]),
    (2, (1, 2), []), (2, (2, 1), ["--mtu", 4200, "--burst", 3])])
def test_vhost_with_virtio_user(start, memif_socket, queues, lcores, options):
    far = start("--addr", FAR_ADDRS, "--listen", *options, lcores=lcores[0],
                vdevs=[f"net_vhost0,iface={memif_socket},queues={queues}"])
    near = start("--addr", NEAR_ADDRS, "--listen", *options, lcores=lcores[1],
                 vdevs=[f"net_virtio_user0,path={memif_socket},queues={queues}"])
    eventually(lambda: far.ask("/rdma/info", "uroce0")["state"] == "up", "vhost's link")
    assert_flows_pass(near, far)
    assert near.ask("/rdma/info", "uroce0")["rxq"] == min(queues, lcores[1])


def start_bond(start, namespace, side, addrs, lcores):
    members = [f"{side}{n}" for n in range(2)]
    # DPDK 23.11 renamed the key, and then takes only the new word.
    key = "slave" if IS_DEBIAN_12 else "member"
    bond = "net_bonding0,mode=4," + ",".join(f"{key}=net_af_packet_{name}" for name in members)
    return start("--addr", "none", "--addr", "none", "--addr", addrs, "--listen", lcores=lcores,
                 vdevs=[*(af_packet(name, 2048, 512) for name in members), bond],
                 enter=namespace.enter)


def test_an_lacp_bond_comes_up_by_itself_and_stays_up_while_idle(start, namespace, full):
    for n in range(2):
        namespace.veth(f"near{n}", f"far{n}")
    near = start_bond(start, namespace, "near", NEAR_ADDRS, 2)
    far = start_bond(start, namespace, "far", FAR_ADDRS, 1)

    def lacp_frames():
        return [frames_sent(namespace, name) for name in ("near0", "near1", "far0", "far1")]

    # Nothing has been sent yet, so only idle calls can have made these frames leave.
    eventually(lambda: min(lacp_frames()) >= 3, "both ends to send LACP")
    eventually(lambda: near.run_flow(FAR, "write", "uroce2", count=1)["state"] == "done", "LACP")
    # A partner that stays silent is given up after 90 seconds.
    time.sleep(100 if full else 0)
    errors = near.stats("uroce2")["send_err"]
    assert_flows_pass(near, far, "uroce2", "uroce2")
    assert near.stats("uroce2")["send_err"] == errors


@pytest.mark.parametrize("end", ["near", "far"])
def test_a_link_that_flaps_under_traffic_loses_no_qp(wire, start_near, start_far, end):
    far, near = start_far("--listen"), start_near(lcores=2)
    flows = [near.start_flow(FAR, op, size="16K", qps=4, verify=1, timeout=18)
             for op in ("read", "write", "send")]
    for flow in flows:
        wait_for_messages(near, flow)
    for _ in range(3):
        for state in "down", "up":
            wire.ip(f"link set {end} {state}")
            eventually(lambda: near.ask("/rdma/info", "uroce0")["state"] == state, state)
    for flow in flows:
        before = near.flow(flow)["messages"]
        eventually(lambda: near.flow(flow)["messages"] > before + 100, "the flow to go on")
        assert (near.flow(flow)["state"], near.flow(flow)["verify_errors"]) == ("running", 0)
    assert near.log.count("uroce0: the link is down") == 3 == near.stats()["link_downed"]
    assert not far.items("/rdma/events", "uroce0")
