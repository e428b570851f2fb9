# SPDX-License-Identifier: BSD-3-Clause
"""XRC: Debian's programs, and domains that processes share, on every link."""

import re
import socket
import struct
import subprocess
import sys
from contextlib import ExitStack

import pytest

from harness import UROCE_RUN, LocalDevice, af_packet
from harness.sharing import SharedHost
from harness.tools import TOOLS, XSRQ_PINGPONG, Tool, has_packet_socket, run_client_server

from .topics import VERBS_API, run_topic

NEAR, FAR = "127.0.0.2", "127.0.0.3"
PORT = 18515
# The values of enum member_call, in api/xrc.h.
CREATE, CONNECT, POST_RECV, RECEIVE, END = 0, 2, 4, 5, 11
FIRST_PSN = 0xfffff0


def launcher(host):
    return ["env", f"UROCE_RUNTIME_DIR={host.directory}", str(UROCE_RUN), *host.options]


def share_a_domain(sender, members, *options):
    """Runs the topic with the members of its domain on another host."""
    run_topic(sender, *options, VERBS_API, "xrc_sharing",
              MEMBER_LAUNCHER=" ".join([*launcher(members), *options]))


def test_the_rules_of_the_objects_hold(device):
    run_topic(device, VERBS_API, "xrc_objects", MALLOC_PERTURB_="165")


@pytest.mark.parametrize("options", [
    [], ["--frames-only"], ["--impair", "loss=2,dup=2,reorder=2,seed=1"]], ids=" ".join)
def test_processes_share_a_domain_on_the_local_device(device, options):
    run_topic(device, *options, VERBS_API, "xrc_sharing", MALLOC_PERTURB_="165")
    assert (device.stats("poll")["direct_pkts"] > 0) == (options == [])


@pytest.fixture
def virtual_hosts(namespace):
    with LocalDevice(namespace.enter, NEAR, [f"--net={NEAR}"]) as near, \
            LocalDevice(namespace.enter, FAR, [f"--net={FAR}"]) as far:
        yield near, far


@pytest.mark.parametrize("options", [
    [], pytest.param(["--impair", "loss=2,seed=1"], marks=pytest.mark.full)], ids=" ".join)
def test_processes_of_another_host_share_a_domain(virtual_hosts, options):
    share_a_domain(*virtual_hosts, *options)


def test_processes_behind_a_shared_port_share_a_domain(namespace):
    namespace.veth("near", "far", mtu=4200)
    with SharedHost(namespace.enter, "192.0.2.1") as near, \
            SharedHost(namespace.enter, "192.0.2.2") as far:
        for host, interface in (near, "near"), (far, "far"):
            host.share("--addr", f"{host.address}/24", "--mtu", 4200, vdevs=[af_packet(interface)])
        share_a_domain(near, far)


class Member:
    """A process with an SRQ, as api/xrc_members.c runs it."""

    def __init__(self, host):
        self.socket, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self.process = subprocess.Popen(
                [*host.enter, *launcher(host), VERBS_API, "xrc_member"], stdin=theirs,
                env={**host.environment, "MEMBER_DOMAIN": str(host.directory / "domain")})
        _, _, self.srqn, _ = struct.unpack("QII16s", self.socket.recv(32))

    def call(self, call, value=0, peer="0.0.0.0"):
        gid = socket.inet_pton(socket.AF_INET6, f"::ffff:{peer}")
        self.socket.send(struct.pack("II16s", call, value, gid))
        return struct.unpack("I", self.socket.recv(4))[0]

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        if exception[0] is not None:
            self.process.kill()
        else:
            self.call(END)
        self.socket.close()
        assert self.process.wait() == 0 or exception[0] is not None


# Sends the packets at once, and prints each answer's opcode, syndrome and PSN until the last ACK.
ADAPTER = f"""
import socket, sys
last_psn, packets = int(sys.argv[1]), [bytes.fromhex(text) for text in sys.argv[2:]]
udp = socket.socket(type=socket.SOCK_DGRAM)
udp.bind(("{NEAR}", 4791))
udp.settimeout(20)
for packet in packets:
    udp.sendto(packet, ("{FAR}", 4791))
while True:
    answer = udp.recv(100)
    print(answer[0], answer[12], int.from_bytes(answer[9:12], "big"))
    if answer[12] < 32 and int.from_bytes(answer[9:12], "big") == last_psn:
        break
"""


def xrc_send(qpn, psn, srqn, immediate):
    """The UDP payload of an XRC SEND Only with Immediate, with scapy's ICRC."""
    from scapy.contrib.roce import BTH
    from scapy.layers.inet import IP, UDP

    packet = (IP(src=NEAR, dst=FAR, id=0, flags="DF") / UDP(sport=4791, dport=4791)
              / BTH(opcode=0xa5, dqpn=qpn, ackreq=1, psn=psn) / struct.pack(">II", srqn, immediate))
    return bytes(packet)[28:].hex()


def test_an_adapter_may_alternate_between_processes_without_a_pause(virtual_hosts):
    _, far = virtual_hosts
    count = 30
    with ExitStack() as stack:
        members = [stack.enter_context(Member(far)) for _ in range(3)]
        qpn = members[0].call(CREATE)
        members[0].call(CONNECT, 77, NEAR)
        for member in members:
            member.call(POST_RECV, count)
        psns = [(FIRST_PSN + i) % (1 << 24) for i in range(count)]
        answers = subprocess.check_output([
            *far.enter, sys.executable, "-c", ADAPTER, str(psns[-1]),
            *(xrc_send(qpn, psn, members[i % 3].srqn, i) for i, psn in enumerate(psns))], text=True)
        # Nothing was sent twice, so no process has dropped what came before its turn.
        assert {line.split()[0] for line in answers.splitlines()} == {str(0xb1)}
        assert [members[i % 3].call(RECEIVE, qpn) for i in range(count)] == list(range(count))


def test_ibv_xsrq_pingpong_serves_several_clients(device):
    server = device.serve(*XSRQ_PINGPONG.server, "-c", 3, port=PORT)
    clients = [device.start(*XSRQ_PINGPONG.client, device.address) for _ in range(3)]
    for program in server, *clients:
        assert "success" in program.wait()


@pytest.mark.parametrize("option", ["-e", "-o"])
def test_ibv_xsrq_pingpong_works_with_events_and_on_demand(device, option):
    outputs = device.pair(*XSRQ_PINGPONG.server, option, port=PORT)
    assert all("success" in output for output in outputs)
    assert (device.stats()["page_faults"] > 0) == (option == "-o")


def test_perftest_works_between_two_interfaces(hosts):
    words = (*TOOLS["read_bw"].server, "-c", "XRC")
    near, far = ([*host.namespace.enter, "env", f"UROCE_RUNTIME_DIR={host.directory}", UROCE_RUN,
                  "--iface", "eth0", "--require-traffic"] for host in hosts)
    run_client_server(Tool(words, words, TOOLS["read_bw"].result), far, near, hosts[1].address,
                      lambda: has_packet_socket(hosts[1].namespace.enter, "eth0"))


def test_the_rdma_tool_shows_both_ends_and_the_srq(device):
    server = device.serve(*XSRQ_PINGPONG.server, port=PORT)
    assert sorted(re.findall(r"type (\w+) state INIT", device.run("rdma", "resource", "show", "qp"))
                  ) == ["XRC_INI", "XRC_TGT"]
    srq = device.run("rdma", "resource", "show", "srq")
    cqns = re.findall(r"cqn (\d+)", device.run("rdma", "resource", "show", "cq"))
    assert re.search(rf"type XRC .*cqn {cqns[0]} pid {server.pid} ", srq), srq
