# SPDX-License-Identifier: BSD-3-Clause
"""Debian's programs that use librdmacm, unmodified, on the local device."""

import json
import re

import pytest

from harness.release import IS_DEBIAN_12

QPERF_PORT = 19765
# Without --full, only the first two of QPERF_TESTS and of PERFTESTS run.
QPERF_TESTS = ["rc_bw", "ver_rc_fetch_add", "rc_bi_bw", "rc_lat", "rc_rdma_read_bw",
               "rc_rdma_read_lat", "rc_rdma_write_bw", "rc_rdma_write_lat",
               "rc_rdma_write_poll_lat", "rc_compare_swap_mr", "rc_fetch_add_mr",
               "ver_rc_compare_swap"]
PERFTESTS = {
    "ib_write_bw -b -q 64": "rx_write_requests",
    "ib_read_lat": "rx_read_requests",
    "ib_send_lat -c UD": "rdma_recvs",
    "ib_send_bw": "rdma_recvs",
    "ib_send_bw -e": "rdma_recvs",
    "ib_send_lat": "rdma_recvs",
    "ib_write_bw": "rx_write_requests",
    "ib_write_lat": "rx_write_requests",
    "ib_read_bw": "rx_read_requests",
    "ib_atomic_bw": "rx_atomic_requests",
    "ib_atomic_lat": "rx_atomic_requests",
}


def assert_used(device, connections, **least):
    """The device has made exactly `connections`, and each counter is at least its value in `least`.
    """
    opens = device.stats("iw_stats")
    assert (opens["tcpActiveOpens"], opens["tcpPassiveOpens"]) == (connections, connections)
    counters = device.stats()
    for name, count in least.items():
        assert counters[name] >= count, name


@pytest.mark.parametrize("bound, address, options", [
    ("0.0.0.0", "192.0.2.1", []),
    ("127.0.0.1", "127.0.0.1", ["-S", 65535]),
    ("192.0.2.1", "192.0.2.1", ["-q"]),
    ("::0", "::1", []),
    ("2001:db8::1", "2001:db8::1", []),
])
def test_rping_works_on_each_kind_of_address(device, namespace, bound, address, options):
    if ":" in address:
        namespace.run("sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6")
        namespace.ip("address add 2001:db8::1/64 dev eth0 nodad")
    server = device.serve("rping", "-s", "-V", "-C", 20, "-a", bound, *options)
    output = device.run("rping", "-c", "-V", "-v", "-C", 20, "-a", address, *options)
    server.wait()
    assert len(re.findall("^ping data: rdma-ping-", output, re.MULTILINE)) == 20
    assert_used(device, 1, rx_read_requests=20, rx_write_requests=20)


def test_rping_serves_client_after_client(device):
    """The clients come in turn: Debian's rping keeps only the last of simultaneous requests."""
    device.serve("rping", "-s", "-P")
    for _ in range(6):
        device.run("rping", "-c", "-V", "-C", 5, "-a", device.address)
    assert_used(device, 6, rx_read_requests=30)


def test_rping_needs_no_interface_up(device, namespace):
    namespace.ip("link delete eth0")
    namespace.ip("link set lo down")
    server = device.serve("rping", "-s", "-C", 1)
    device.run("rping", "-c", "-V", "-C", 1, "-a", "127.0.0.1")
    server.wait()
    assert_used(device, 1, rx_read_requests=1)


def test_rping_is_told_that_nobody_listens(device):
    output = device.start("rping", "-c", "-a", device.address).wait(status=255)
    assert "RDMA_CM_EVENT_REJECTED, error 8" in output
    assert "nothing is listening on port 7174" in device.stat("events")


@pytest.mark.parametrize("options", [[], ["-m", "-t", 104, "-a", 18], ["-P", "ib"]])
def test_ucmatose_exchanges_messages_on_8_connections(device, options):
    words = ["ucmatose", "-c", 8, "-C", 10, *options]
    server = device.serve(*words)
    assert "return status 0" in device.run(*words, "-s", device.address)
    assert "return status 0" in server.wait()
    assert_used(device, 8, rdma_recvs=160)


@pytest.mark.parametrize("address", ["192.0.2.1", "127.0.0.1"])
def test_udaddy_exchanges_datagrams(device, address):
    words = ["udaddy", "-c", 4, "-C", 10]
    server = device.serve(*words)
    assert "return status 0" in device.run(*words, "-s", address)
    assert "return status 0" in server.wait()
    assert_used(device, 0, rdma_recvs=80)


def test_mckey_multicasts_to_two_receivers(device):
    words = ["stdbuf", "-oL", "mckey", "-m", "239.1.1.1", "-b", device.address, "-C", 10]
    receivers = [device.start(*words) for _ in range(2)]
    for receiver in receivers:
        receiver.await_output("joined dgid")
    assert "return status 0" in device.run(*words, "-s", "-o")
    for receiver in receivers:
        assert "return status 0" in receiver.wait()
    assert device.stats("counters")["multicast_xmit_packets"] == 10


def test_rdma_server_and_rdma_client_exchange_a_message(device):
    server = device.serve("rdma_server")
    assert "rdma_client: end 0" in device.run("rdma_client")
    assert "rdma_server: end 0" in server.wait()
    assert_used(device, 1, rdma_recvs=2)


@pytest.mark.parametrize("options", [[], ["--net=eth0"]], ids=["local", "net"])
def test_rdma_xclient_sends_to_rdma_xserver_over_xrc(device, options):
    server = device.serve(*options, "rdma_xserver", "-c", "x")
    assert "end 0" in device.run(*options, "rdma_xclient", "-c", "x", "-s", device.address)
    assert "end 0" in server.wait()


def test_cmtime_makes_200_connections(device):
    # Debian 13's cmtime first meets its client over TCP.
    device.serve("cmtime", "-c", 200, port=None if IS_DEBIAN_12 else 7471)
    output = device.run("cmtime", "-s", device.address, "-c", 200)
    assert re.search(r"^disconnect +[:\d]", output, re.MULTILINE) and "error" not in output
    # Debian 13's cmtime also connects once to warm up, and then 200 times without QPs.
    assert_used(device, 200 if IS_DEBIAN_12 else 401)


def test_perftest_connects_through_rdma_cm(device, full):
    before = {}
    for program, counter in list(PERFTESTS.items())[:None if full else 2]:
        size = [] if "atomic" in program else ["-s", 1024]
        _, output = device.pair(*program.split(), "-R", "-F", "-n", 50, *size)
        assert re.search(r"rdma_cm QPs\s*: ON", output)
        after = device.stats()
        assert after[counter] >= before.get(counter, 0) + 50, program
        before = after


def test_qperf_gets_a_result_for_each_test(device, full):
    """Each of qperf's tests takes a second."""
    tests = QPERF_TESTS[:None if full else 2]
    device.serve("qperf", port=QPERF_PORT)
    output = device.run("qperf", device.address, "-cm1", "-t", 1, *tests)
    assert re.findall(r"^(\w+):\n +\w+ += +[1-9]", output, re.MULTILINE) == tests
    assert_used(device, len(tests), rdma_recvs=100, rx_atomic_requests=1)


@pytest.mark.parametrize("verb, counter", [
    ("write", "rx_write_requests"), ("read", "rx_read_requests"), ("send", "rdma_recvs")])
def test_fio_moves_64_mib(device, verb, counter):
    words = ["fio", "--name=job", "--ioengine=rdma", "--port=8998", "--bs=64k", "--size=64m",
             "--iodepth=4", "--output-format=json"]
    server = device.serve(*words, "--rw=read")
    output = device.run(*words, "--rw=write", f"--hostname={device.address}", f"--verb={verb}")
    server.wait()
    job = json.loads(output[output.index("{"):])["jobs"][0]
    assert (job["error"], job["write"]["io_bytes"]) == (0, 64 << 20)
    assert_used(device, 1, **{counter: 1024})
