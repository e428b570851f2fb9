# SPDX-License-Identifier: BSD-3-Clause
"""Virtual hosts on loopback, and several devices in one program."""

import json
import re

import pytest

from harness.hosts import join
from system.monitors import exporting, free_address, get

from .topics import VERBS_API, run_topic

A, B, C = "127.0.0.2", "127.0.0.3", "127.0.0.4"


def stats_of(device, address):
    return json.loads(device.stat("-f", address, "-j", "cmd", "/rdma/stats,uroce0"))


def ping(device, client, server, count=10, *options):
    device.run(f"--net={client}", *options, "rping", "-c", "-V", "-C", count, "-a", server)


def serve(device, address):
    """Each virtual host has ports of its own, so all servers use rping's default."""
    server = device.start(f"--net={address}", "stdbuf", "-oL", "rping", "-s", "-P", "-d")
    server.await_output("rdma_listen")
    return server


def test_each_virtual_host_has_its_own_ports_and_counters(device):
    serve(device, A)
    serve(device, B)
    ping(device, C, A, 10)
    ping(device, C, B, 20)
    assert [stats_of(device, host)["rdma_sends"] // 20 for host in (A, B)] == [1, 2]
    assert [stats_of(device, host)["rx_read_requests"] for host in (A, B, C)] == [0, 0, 30]


def test_a_link_that_is_down_is_one_hosts_alone(device):
    serve(device, A)
    serve(device, B)
    device.stat("-f", A, "cmd", "/rdma/link,uroce0,state=down")
    ping(device, C, B)
    assert [stats_of(device, host)["link_downed"] for host in (A, B, C)] == [1, 0, 0]
    device.stat("-f", A, "cmd", "/rdma/link,uroce0,state=up")
    ping(device, C, A)


def test_an_impairment_is_one_hosts_alone(device):
    serve(device, A)
    ping(device, B, A, 200, "--impair=loss=5,seed=1")
    assert stats_of(device, B)["impair_lost"] > 0 == stats_of(device, A)["impair_lost"]


def test_the_monitors_show_virtual_hosts_side_by_side(device, monkeypatch):
    serve(device, A)
    ping(device, B, A)
    for shown in device.stat("show"), device.stat("top", "--once"):
        assert A in shown and B in shown
    monkeypatch.setenv("UROCE_RUNTIME_DIR", str(device.directory))
    address = free_address()
    with exporting(device.directory, address):
        metrics = get(address, "/metrics")[1]
    for host, reads in (A, 0), (B, 10):
        assert re.search(rf'(?m)^\w*rx_read_requests\w*{{.*"{host}".*}} {reads}$', metrics), metrics


def test_what_waits_for_a_batch_leaves(device):
    run_topic(device, f"--net={A}", f"--net={B}", VERBS_API, "batches")


def test_devices_have_the_names_that_the_user_gives(device):
    options = [f"--net={A}", "--net=eth0", "--name", "rxe0,mlx5_0"]
    rows = [row.split() for row in device.run(*options, "ibv_devices").splitlines()[2:]]
    assert [name for name, _ in rows] == ["rxe0", "mlx5_0"] and rows[0][1] != rows[1][1]
    assert "::ffff:192.0.2.1" in device.run(*options, "ibv_devinfo", "-v", "-d", "mlx5_0")
    assert device.run(*options, "ls", "/sys/class/infiniband").split() == ["mlx5_0", "rxe0"]
    assert device.run(*options, "ls", "/sys/class/net/eth0/device/infiniband") == "mlx5_0\n"
    links = json.loads(device.run(*options, "rdma", "-j", "link"))
    assert [(link["ifname"], link["netdev"]) for link in links] == [("rxe0", "lo"),
                                                                    ("mlx5_0", "eth0")]


@pytest.mark.parametrize("rail", [0, 1])
def test_the_connection_manager_picks_the_device_by_the_route(hosts, rail):
    near, far = hosts
    rails = [(near.address, far.address), ("198.51.100.1", "198.51.100.2")]
    join(near.namespace, far.namespace, "eth1", rails[1])
    server = far.serve("--net=eth1", "rping", "-s", "-V", "-C", 10)
    near.run("--net=eth1", "rping", "-c", "-V", "-C", 10, "-a", rails[rail][1])
    server.wait()
    assert near.stats(prefix=rails[rail][0])["rx_read_requests"] == 10
    assert far.stats(prefix=rails[rail][1])["sent_pkts"] > 10


@pytest.mark.parametrize("address", ["192.0.2.1", "127.0.0.1"])
def test_processes_of_one_host_use_the_local_link(hosts, address):
    near, _ = hosts
    server = near.serve("rping", "-s", "-V", "-C", 10)
    near.run("rping", "-c", "-V", "-C", 10, "-a", address)
    server.wait()
    assert near.stats()["rx_read_requests"] == 10
    assert near.stats("poll")["uplink_sent_pkts"] == 0
