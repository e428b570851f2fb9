# SPDX-License-Identifier: BSD-3-Clause
"""Unmodified programs between hosts, with `uroce-run --net` and no capability."""

import shlex
import sys

import pytest

from harness import eventually, sanitizers
from harness.hosts import join, routed_hosts, wired_hosts
from harness.release import UCX_PERFTEST
from harness.tools import TOOLS, Tool

from .test_frameworks import FABRIC_PORT, MPIRUN, RANKS, UCX, UCX_PORT, patches_mmap, requests

SHORT_FORM = {"rping", "rc_pingpong", "uc_pingpong", "ud_pingpong", "srq_pingpong", "write_bw",
              "write_lat", "read_bw-R", "send_lat-R", "atomic_bw"}
# The first GID of a host without a link-local address is its first address too.
ON_EVERY_PATH = ["rping", "rc_pingpong", "ud_pingpong", "read_bw-R"]


def assert_carried(near, far):
    """Every packet went by the uplink, and none was damaged or given up."""
    for host in near, far:
        stats = host.stats()
        assert host.stats("poll")["uplink_sent_pkts"] == stats["sent_pkts"] > 0
        assert stats["rcvd_pkts"] > 0
        assert [name for name in ("drop_bad_icrc", "drop_malformed", "retry_exceeded_err",
                                  "send_err") if stats[name]] == []


@pytest.mark.parametrize("tool", [
    pytest.param(name, marks=[] if name in SHORT_FORM else [pytest.mark.full]) for name in TOOLS])
def test_a_program_works_between_two_hosts(hosts, tool):
    near, far = hosts
    far.serve_to(near, TOOLS[tool])
    assert_carried(near, far)


@pytest.mark.parametrize("tool", ON_EVERY_PATH)
def test_a_program_works_across_a_router(namespace, tool):
    with routed_hosts(namespace) as (near, far):
        far.serve_to(near, TOOLS[tool])
        assert_carried(near, far)


def test_rping_works_over_ipv6(namespace):
    rping = TOOLS["rping"]
    with wired_hosts(namespace, ("2001:db8::1", "2001:db8::2")) as (near, far):
        far.serve_to(near, Tool((*rping.server, "-a", "::"), rping.client, rping.result, True))
        assert_carried(near, far)


def test_a_connection_takes_the_mtu_of_its_route(namespace):
    with routed_hosts(namespace, mtu=9000) as (near, far):
        near.namespace.ip("route change default via 192.0.2.254 mtu 1500")
        server = far.serve("rping", "-s", "-C", 1, "-S", 8192)
        near.run("rping", "-c", "-C", 1, "-S", 8192, "-V", "-a", far.address)
        server.wait()
        assert_carried(near, far)
        # The server writes the data back in packets of 1,024 bytes.
        assert far.stats()["sent_pkts"] >= 8 + 3


def test_a_connection_takes_the_smaller_mtu_of_its_peer(hosts):
    near, far = hosts
    near.namespace.ip("link set eth0 mtu 9000")
    server = far.serve("rping", "-s", "-C", 2, "-S", 8192)
    near.run("rping", "-c", "-C", 2, "-S", 8192, "-V", "-a", far.address)
    server.wait()
    assert_carried(near, far)


def test_a_multicast_datagram_reaches_each_member_on_another_host(hosts):
    near, far = hosts
    mckey = ["mckey", "-m", "239.1.2.3", "-S", 100, "-C"]
    # They wait for one more, since the first member counts a datagram only while it lives.
    members = [far.start("stdbuf", "-oL", *mckey, 6, "-b", far.address) for _ in range(2)]
    for member in members:
        member.await_output("joined")
    near.run(*mckey, 5, "-b", near.address, "-s")
    eventually(lambda: far.stats()["rdma_recvs"] == 2 * 5, "each member to have all")
    assert far.stats()["rcvd_pkts"] == 5


@pytest.mark.parametrize("endpoint, size", [("dgram", 1000), ("msg", 65536), ("rdm", 1 << 19)])
def test_fi_pingpong_works_between_two_hosts(hosts, endpoint, size):
    near, far = hosts
    command = ["fi_pingpong", "-p", "verbs", "-e", endpoint, "-c", "-I", 50, "-S", size]
    server = far.serve(*command, port=FABRIC_PORT)
    near.run(*command, far.address)
    server.wait()
    assert all(host.stats()["rcvd_bytes"] > 50 * size for host in hosts)


@patches_mmap
def test_ucx_spreads_its_data_over_two_devices(hosts):
    near, far = hosts
    rails = ("198.51.100.1", "198.51.100.2")
    join(near.namespace, far.namespace, "eth1", rails)
    variables = {**UCX, "UCX_NET_DEVICES": "mlx5_0:1,mlx5_1:1", "UCX_MAX_RNDV_RAILS": "2",
                 "UCX_IB_ROCE_LOCAL_SUBNET": "y"}
    command = ["--net=eth1", "--name", "mlx5_0,mlx5_1", *UCX_PERFTEST, "-t", "tag_bw",
               "-s", 1 << 20, "-n", 20, "-w", 2]
    server = far.serve(*command, port=UCX_PORT, **variables)
    assert "Final:" in near.run(*command, far.address, **variables)
    server.wait()
    for prefix in far.address, rails[1]:
        assert far.stats(prefix=prefix)["rcvd_bytes"] > 5 << 20


def with_host_name(name, command):
    """A shell line. MPI and UCX tell hosts apart by their names."""
    return f"unshare --uts sh -c {shlex.quote(f'hostname {name}; exec {command}')}"


@patches_mmap
def test_open_mpi_runs_four_ranks_on_each_of_two_hosts(hosts):
    near, far = hosts
    # mpirun starts its daemon on the other host with this, as it would with ssh.
    agent = near.directory / "agent"
    remote = shlex.join([*far.launcher, "env", f"TMPDIR={far.directory}", "sh", "-c"])
    agent.write_text(f'#!/bin/sh\nshift\nexport WORDS="$*"\n'
                     f"""exec {with_host_name("far", f'{remote} "$WORDS"')}\n""")
    agent.chmod(0o700)
    # Only the agent may enter namespaces, so it alone keeps its capabilities.
    near.enter, near.options = near.namespace.enter, []
    cache = {"UCX_IB_REG_METHODS": "direct"} if sanitizers.built_with("address") else {}
    variables = {**UCX, **cache}
    ranks = [sys.executable, RANKS]
    output = near.start(
        "--net=eth0", *MPIRUN, "--allow-run-as-root", "--oversubscribe", "--bind-to", "none",
        "--mca", "plm_rsh_agent", agent, "--host", f"{near.address}:4,{far.address}:4", "-n", 8,
        *ranks, TMPDIR=str(near.directory), **variables).wait(timeout=120)
    assert all(f"rank {rank} verified" in output for rank in range(8))
    for host in hosts:
        assert host.stats("poll")["uplink_rcvd_pkts"] > 4 * 10 * (4 << 20) // 1024
        # The ranks of one host also talk among themselves, by the local link.
        assert host.stats()["sent_pkts"] > host.stats("poll")["uplink_sent_pkts"]
        assert requests(host.stats()) > 0
