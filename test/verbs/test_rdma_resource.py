# SPDX-License-Identifier: BSD-3-Clause
"""`rdma resource` under uroce-run shows other programs' objects, and netlink acts as Linux's."""

from ipaddress import ip_address
from pathlib import Path

import pytest

from harness import eventually

from .app import VerbsApp
from .iproute2 import LINK, Rdma


@pytest.fixture
def rdma(device):
    return Rdma(device)


def fields(item, *names):
    return tuple(item.get(name) for name in names)


def test_objects_name_their_process_and_each_other(device, rdma):
    other, app = VerbsApp(device), VerbsApp(device)
    app.do("write(3)")
    app.do("keep_qps(1)")
    assert rdma.summary() == {"pd": 2, "cq": 2, "qp": 3, "cm_id": 0, "mr": 2, "ctx": 2, "srq": 0}
    [context], [pd], [cq], [mr], [fresh, qp] = (
        rdma.json(f"-d resource show {kind} pid {app.pid}")
        for kind in ("ctx", "pd", "cq", "mr", "qp"))
    assert {item["comm"] for item in (context, pd, cq, mr, qp)} == {"python3"}
    assert fields(pd, "ctxn", "users") == (context["ctxn"], 3)
    assert fields(cq, "ctxn", "cqe", "users") == (context["ctxn"], 31, 4)
    assert fields(mr, "pdn", "mrlen", "rkey") == (pd["pdn"], 64, None)
    assert fields(fresh, "port", "state") == (None, "RESET")
    assert rdma.text(f"resource show qp {LINK} lqpn {app.qpn}") == (
        f"{LINK} lqpn {app.qpn} rqpn {app.qpn} type RC state RTS rq-psn 3 sq-psn 3 "
        f"path-mig-state MIGRATED pdn {pd['pdn']} pid {app.pid} comm python3 \n")

    # A filter on one number asks for that object alone.
    for kind, key, item in (("ctx", "ctxn", context), ("pd", "pdn", pd), ("cq", "cqn", cq),
                            ("mr", "mrn", mr), ("qp", "lqpn", fresh)):
        assert rdma.json(f"resource show {kind} {key} {item[key]}") == [item]
    assert rdma.text("resource show cq cqn 999") == ""
    app.kill()
    [left] = rdma.json("resource show pd")
    assert left["pid"] == other.pid and left["pdn"] != pd["pdn"]


@pytest.mark.parametrize("options", [(), ("--iface", "eth0")], ids=["any QPNs", "low QPNs"])
def test_a_shared_receive_queue_lists_its_qps(device, namespace, options):
    device.enter = namespace.enter
    rdma = Rdma(device, *options)
    server = device.serve(*options, "ibv_srq_pingpong", "-g", 1, "-q", 3, port=18515)
    [srq], qps = rdma.json("resource show srq"), rdma.json("resource show qp type RC")
    assert fields(srq, "type", "pid", "pdn") == ("BASIC", server.pid, qps[0]["pdn"])
    ranges = [[int(end) for end in text.split("-")] for text in srq["lqpn"]]
    assert [qpn for ends in ranges for qpn in range(ends[0], ends[-1] + 1)] == [
        qp["lqpn"] for qp in qps] and len(qps) == 3


def test_a_datagram_qp_has_no_peer(device, rdma):
    device.serve("ibv_ud_pingpong", "-g", 1, port=18515)
    [datagram] = rdma.json("resource show qp type UD")
    assert fields(datagram, "state", "rqpn") == ("INIT", None)


@pytest.mark.parametrize("wildcard, address", [("0.0.0.0", "192.0.2.1"), ("::0", "::1")])
def test_connections_and_listeners(device, namespace, rdma, wildcard, address):
    # rping takes an IPv6 address only on a host that has one.
    namespace.run("sh", "-c", "echo 0 >/proc/sys/net/ipv6/conf/eth0/disable_ipv6")
    namespace.ip("address add 2001:db8::1/64 dev eth0 nodad")
    server = device.serve("rping", "-s", "-P", "-a", wildcard, "-p", 7100)
    client = device.start("rping", "-c", "-a", address, "-p", 7100)
    eventually(lambda: device.stats()["rx_read_requests"], "the connection")
    qpns = {qp["pid"]: qp["lqpn"] for qp in rdma.json("resource show qp")}
    listener, passive, active = rdma.json("resource show cm_id")
    assert fields(listener, "port", "state", "ps", "pid", "src-addr", "lqpn") == (
        None, "LISTEN", "TCP", server.pid, f"{ip_address(wildcard)}:7100", None)
    for end, pid in (passive, server.pid), (active, client.pid):
        assert fields(end, "port", "state", "qp-type", "pid", "lqpn") == (
            1, "CONNECT", "RC", pid, qpns[pid])
    assert passive["src-addr"] == active["dst-addr"] == f"{address}:7100"
    assert passive["dst-addr"] == active["src-addr"]
    assert rdma.json("resource show cm_id dst-port 7100") == [active]


def test_what_only_a_stopped_process_knows_is_never_made_up(device, rdma):
    app = VerbsApp(device)
    app.stop()
    # Each waits for the process, so they run together.
    summary, regions, qps, cqs = [
        device.start(*rdma.command(f"resource show {kind}")) for kind in ("", "mr", "qp", "cq")]
    assert summary.wait() == "0: uroce0: qp 1 mr 1 \n"
    assert regions.wait().endswith(f" mrlen 64 pid {app.pid} comm python3 \n")
    for program in qps, cqs:
        assert program.finish() != 0
        assert program.output == (f"Error: process {app.pid} does not answer. Is it stopped?.\n"
                                  "error: Connection timed out\n")


def test_thousands_of_objects_outgrow_a_sockets_buffer(device, rdma):
    count = 4200
    rdma.text(f"statistic qp set {LINK} auto type on")
    app = VerbsApp(device)
    app.do(f"keep_qps({count - 1})")
    qpns = sorted(qp["lqpn"] for qp in rdma.json("resource show qp"))
    assert len(set(qpns)) == len(qpns) == count
    # No attribute can hold so many QPs, so the set comes in two parts.
    parts = rdma.json("statistic qp show")
    assert [part["cntn"] for part in parts] == [1, 1]
    assert parts[0]["lqpn"] + parts[1]["lqpn"] == qpns
    assert "more than 4096 QPs" in device.run(
        "/usr/bin/python3", Path(__file__).parent / "shim" / "netlink_calls.py", count)


def test_a_raw_system_call_gets_the_kernels_netlink(device):
    """Go programs make such calls, so the manual says that they can't see the device."""
    protocols = device.run("/usr/bin/python3", "-c", """if True:
        import ctypes, os, socket
        libc = ctypes.CDLL(None)
        number = {"x86_64": 41, "aarch64": 198}[os.uname().machine]
        arguments = int(socket.AF_NETLINK), int(socket.SOCK_RAW), 20
        for made in libc.socket(*arguments), libc.syscall(number, *arguments):
            print(socket.socket(fileno=made).proto if made >= 0 else "none")""").split()
    assert protocols in (["2", "20"], ["2", "none"])
