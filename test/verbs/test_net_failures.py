# SPDX-License-Identifier: BSD-3-Clause
"""`uroce-run --net` among processes that die, junk on its port, and networks that are wrong."""

import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import Program, eventually
from harness.hosts import Host

from .launch import REFUSED

SENDER = Path(__file__).parent / "shim" / "datagrams.py"
FOR_EVER = 1 << 30
PORT = 18515


def start_pingpong(server: Host, client: Host, port: int, *options: object) -> list[Program]:
    """Each end checks its data, and fails after eight timeouts of 67 ms."""
    command = ["ibv_rc_pingpong", "-g", 0, "-c", "-e", "-n", FOR_EVER, "-p", port, *options]
    return [server.serve(*command, port=port), client.start(*command, server.address)]


def await_traffic(host: Host, name: str = "rdma_recvs") -> None:
    before = host.stats()[name]
    eventually(lambda: host.stats()[name] > before + 10, f"{name} to rise at {host.address}")


def assert_running(programs: list[Program]) -> None:
    assert [program.output for program in programs if program.process.poll() is not None] == []


def test_no_process_loses_a_connection_when_others_are_killed(hosts, full):
    near, far = hosts
    survivors = [*start_pingpong(far, near, PORT), *start_pingpong(near, near, PORT + 1)]
    dice = random.Random(1)
    for _ in range(1000 if full else 40):
        with near.scope(), far.scope():
            # Two hosts, or neighbours on one, in any order of starting and dying.
            server, client = dice.choice([(near, far), (far, near), (near, near), (far, far)])
            victims = [server.serve("rping", "-s", "-V", "-S", 4000),
                       client.start("rping", "-c", "-V", "-S", 4000, "-a", server.address)]
            dice.shuffle(victims)
            for victim in victims:
                time.sleep(dice.uniform(0, 0.02))
                victim.close()
        assert_running(survivors)
    for host in hosts:
        await_traffic(host)
    assert_running(survivors)


def test_the_kernel_steers_packets_to_their_process_after_others_have_left(hosts):
    near, far = hosts
    pairs = [start_pingpong(far, near, PORT + i) for i in range(4)]
    await_traffic(far)
    for program in *pairs[0], *pairs[2]:
        program.close()

    def is_steered():
        before = far.stats("poll")["handoff_pkts"]
        time.sleep(0.2)
        return far.stats("poll")["handoff_pkts"] == before

    eventually(is_steered, "no packet to need passing on")
    await_traffic(far)
    assert_running([*pairs[1], *pairs[3]])


def send_datagrams(sender: Host, receiver: Host, kind: str, count: int) -> None:
    sender.namespace.run(sys.executable, SENDER, kind, receiver.address, count)


def resident_kib(pid: int) -> int:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * 4


def dropped(host: Host) -> int:
    return sum(count for name, count in host.stats().items()
               if name.startswith("drop_") or name == "port_missed_pkts")


@pytest.mark.unsanitized("freed memory stays resident")
def test_junk_is_counted_and_takes_bounded_memory(hosts):
    near, far = hosts
    server = far.serve("rping", "-s", "-V", "-C", 10)
    send_datagrams(near, far, "junk", 20000)
    eventually(lambda: dropped(far) == 20000, "all junk to be counted")
    before = resident_kib(server.pid)
    send_datagrams(near, far, "junk", 100000)
    eventually(lambda: dropped(far) == 120000, "all junk to be counted")
    assert resident_kib(server.pid) < before + 1024
    near.run("rping", "-c", "-V", "-C", 10, "-a", far.address)
    server.wait()


def test_what_overflows_the_socket_is_counted(hosts):
    near, far = hosts
    server = far.serve("rping", "-s")
    server.process.send_signal(signal.SIGSTOP)
    send_datagrams(near, far, "junk", 30000)
    server.process.send_signal(signal.SIGCONT)
    eventually(lambda: dropped(far) == 30000, "all junk to be counted")
    assert far.stats()["port_missed_pkts"] > 0


def test_a_corrupted_packet_is_dropped_counted_and_sent_again(hosts):
    near, far = hosts
    command = ["ibv_rc_pingpong", "-g", 0, "-c", "-n", 300, "-s", 8000]
    server = far.serve(*command, port=PORT)
    near.run("--impair=corrupt=1,seed=5", *command, far.address)
    server.wait()
    damaged = far.stats()["drop_bad_icrc"] + far.stats()["drop_malformed"]
    assert damaged == near.stats()["impair_corrupted"] > 0


def test_a_port_that_is_taken_is_named(hosts):
    near, _ = hosts
    with subprocess.Popen([*near.namespace.enter, sys.executable, SENDER, "hold", near.address],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        assert holder.stdout.readline()
        output = near.start("ibv_rc_pingpong", "-g", 0).wait(1)
    assert "UDP port 4791 of 192.0.2.1 is taken" in output


def test_another_runtime_directory_can_not_share_the_port(hosts):
    near, far = hosts
    server = near.serve("rping", "-s", "-V", "-C", 10)
    with Host(near.namespace, near.address) as rival:
        for program in [rival.start("ibv_rc_pingpong", "-g", 0, "-p", PORT + i) for i in range(8)]:
            assert "is taken" in program.wait(1)
    far.run("rping", "-c", "-V", "-C", 10, "-a", near.address)
    server.wait()


@pytest.mark.parametrize("where, cause", [
    ("192.0.2.77", "192.0.2.77 is not an address of this host"),
    ("eth9", "'eth9' is neither an interface nor an address"),
])
def test_a_place_that_is_not_the_hosts_is_named(device, where, cause):
    assert cause in device.start(f"--net={where}", "true").wait(REFUSED)


@pytest.mark.parametrize("side, hook, verdict, cause", [
    (1, "input", "drop", "a firewall may drop UDP port 4791"),
    (1, "input", "reject", "its UDP port 4791 is closed or firewalled"),
    (0, "output", "drop", "this host's firewall drops UDP port 4791"),
])
def test_a_firewall_is_named(hosts, side, hook, verdict, cause):
    near, far = hosts
    hosts[side].namespace.run("nft", f"table ip wall {{ chain wall {{ type filter hook {hook} "
                              f"priority 0; udp dport 4791 {verdict}; }}; }}")
    _, client = start_pingpong(far, near, PORT)
    assert f"can't reach {far.address}: {cause}" in client.wait(1)


def test_nothing_is_offered_to_the_network_without_the_option(hosts):
    near, _ = hosts
    for options, sockets in ([], set()), (["--net=eth0"], {near.address}):
        near.options = options
        with near.scope():
            near.serve("rping", "-s")
            listed = near.namespace.run("ss", "-Hlnut").splitlines()
            assert {line.split()[4].rpartition(":")[0] for line in listed} == sockets
