# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's programs for rsockets, and TCP programs under librspreload."""

import os
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from harness import UROCE_RUN, eventually
from harness.hosts import wired_hosts
from harness.tools import RSTREAM, has_packet_socket, run_client_server

from .conftest import device_in
from .releases import installed_release, newest_release

PORT = 7471
UDPONG_PORT = 7174
SIZE = 3_000_017  # many times an rsocket's buffer, and no multiple of anything
# The library that is first in LD_PRELOAD. uroce-run puts its own after those that it finds there.
ORDERS = {"rspreload": '"$0 $LD_PRELOAD"', "uroce": '"$LD_PRELOAD $0"'}


@pytest.fixture(params=["local", "net"])
def ends(request, namespace):
    """The devices of a server and its client."""
    if request.param == "local":
        with device_in(namespace) as device:
            yield device, device
    else:
        with wired_hosts(namespace) as hosts:
            yield hosts


@pytest.fixture(params=[installed_release, newest_release], ids=["installed", "newest"])
def release(request):
    return request.param()


@pytest.fixture
def original(tmp_path):
    path = tmp_path / "original"
    path.write_bytes(os.urandom(SIZE))
    return path


def preloading(release, first="uroce"):
    return ["sh", "-c", f'LD_PRELOAD={ORDERS[first]} exec "$@"',
            f"{release.libraries}/rsocket/librspreload.so"]


def assert_went_over_rdma(server, client, size):
    """librspreload falls back to TCP without a word, so only the counters show what was used."""
    assert server.stats("iw_stats")["tcpPassiveOpens"] == 1
    assert max(end.stats("counters")["port_rcv_data"] for end in (server, client)) * 4 > size


def assert_transfers(ends, *words):
    """Runs rstream or riostream, which send 8 blocks each way 3 times, and verify them."""
    server, client = ends
    words = [*words, "-S", 100_000, "-C", 8, "-I", 3, "-T", "v"]
    serving = server.serve(*words)
    assert re.search(r"(?m)^custom +97k +8 +3 +4\.5m ", client.run(*words, "-s", server.address))
    serving.wait()
    assert_went_over_rdma(server, client, 2_400_000)


@pytest.mark.parametrize("program, mode", [
    ("rstream", "blocking"), ("rstream", "nonblocking"),
    ("riostream", "blocking")])
def test_a_stream_is_verified(ends, release, program, mode):
    assert_transfers(ends, f"{release.programs}/{program}", "-T", mode)


@pytest.mark.parametrize("options", [["--frames-only"], ["--strict"]], ids=" ".join)
def test_rstream_works_with(device, options):
    assert_transfers((device, device), *options, "rstream", "-T", "blocking")


def test_rcopy_copies_a_file(ends, release, original):
    server, client = ends
    copy = original.with_name("copy")
    server.serve(f"{release.programs}/rcopy")
    client.run(f"{release.programs}/rcopy", original, f"{server.address}:{copy}")
    assert copy.read_bytes() == original.read_bytes()
    assert_went_over_rdma(server, client, SIZE)


def assert_echoes(server, client, release, address):
    udpong = f"{release.programs}/udpong"
    serving = server.start(udpong, "-b", address, "-T", "blocking")
    eventually(lambda: f":{UDPONG_PORT:04X} " in Path(f"/proc/{serving.pid}/net/udp").read_text(),
               "udpong to bind")
    output = client.run(udpong, "-s", address, "-S", 1000, "-C", 100, "-T", "echo")
    assert re.search(r"(?m)^custom +1000 +200 ", output), output
    # Only the first datagrams go over UDP, while the two ends learn each other's QP.
    assert client.stats()["rdma_recvs"] >= 100


def test_udpong_has_its_datagrams_echoed(ends, release):
    assert_echoes(*ends, release, ends[0].address)


def test_udpong_works_on_loopback(device, release):
    assert_echoes(device, device, release, "127.0.0.1")


@pytest.mark.parametrize("first", ORDERS)
def test_rstreams_tcp_mode_is_preloaded(ends, release, first):
    assert_transfers(ends, *preloading(release, first), f"{release.programs}/rstream", "-T",
                     "sockets", "-T", "blocking")


def test_curl_gets_a_file_from_pythons_server(ends, release, original):
    """Only a new librspreload takes over Python's sockets, which are made with SOCK_CLOEXEC."""
    server, client = ends
    copy = original.with_name("copy")
    server.serve(*preloading(newest_release()), sys.executable, "-m", "http.server", "-b",
                 server.address, "-d", original.parent, PORT)
    client.run(*preloading(release), "curl", "--silent", "--show-error", "--noproxy", "*", "-o",
               copy, f"http://{server.address}:{PORT}/original")
    assert copy.read_bytes() == original.read_bytes()
    assert_went_over_rdma(server, client, SIZE)


def test_a_dpdk_port_works_under_librspreload(hosts):
    launchers = [[*host.namespace.enter, "env", f"UROCE_RUNTIME_DIR={host.directory}",
                  f"RUNTIME_DIRECTORY={host.directory}", UROCE_RUN, "--iface=eth0",
                  "--require-traffic",
                  *preloading(newest_release()), "env", f"PATH={newest_release().programs}"]
                 for host in hosts]
    tool = replace(RSTREAM, server=(*RSTREAM.server, "-T", "sockets"),
                   client=(*RSTREAM.server, "-T", "sockets", "-s"))
    run_client_server(tool, *launchers, hosts[0].address,
                      lambda: has_packet_socket(hosts[0].namespace.enter, "eth0"))


def test_a_server_forks_for_its_client(ends, namespace, release):
    """The connection starts as TCP, and becomes an rsocket in the server's child."""
    server, client = ends
    # librspreload has one named semaphore for the whole host.
    server.enter[len(namespace.enter):len(namespace.enter)] = [
        "unshare", "--mount", "sh", "-c", 'mount -t tmpfs tmpfs /dev/shm && exec "$@"', "sh"]
    words = [*preloading(release), f"{release.programs}/rstream", "-T", "fork", "-T", "blocking",
             "-T", "verify", "-S", 100_000, "-C", 8, "-I", 3]
    serving = server.serve(*words, port=PORT, RDMAV_FORK_SAFE="1")
    client.run(*words, "-s", server.address, RDMAV_FORK_SAFE="1")
    serving.wait()
    assert_went_over_rdma(server, client, 2_400_000)


def test_a_blocking_client_falls_back_to_tcp(device):
    words = ["rstream", "-T", "sockets", "-T", "blocking", "-S", 1000, "-C", 1, "-I", 1]
    serving = device.serve(*words, port=PORT)
    device.run(*preloading(installed_release()), *words, "-s", device.address)
    serving.wait()
    assert device.stats("iw_stats")["tcpAttemptFails"] == 1
