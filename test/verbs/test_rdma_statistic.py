# SPDX-License-Identifier: BSD-3-Clause
"""`rdma statistic` under uroce-run prints what uroce-stat does, and makes the same changes."""

import subprocess

import pytest

from harness import UROCE_STAT, af_packet
from harness.sharing import SharedHost

from .app import VerbsApp
from .iproute2 import LINK, Rdma


@pytest.fixture
def rdma(device):
    return Rdma(device)


def test_reading_a_device_that_never_ran_creates_nothing(device, rdma):
    [port] = rdma.json("statistic show")
    assert port["sent_pkts"] == 0
    assert rdma.json("statistic qp show") == rdma.json("statistic mr") == []
    assert set(rdma.summary().values()) == {0}
    assert list(device.directory.glob("**/ledger")) == []


def test_a_port_with_its_optional_counters(device, rdma):
    rdma.text(f"statistic set {LINK} optional-counters rdma_tx_packets,rx_op_write_only")
    VerbsApp(device).do("write(3)")
    [mode] = rdma.statistic("mode")
    assert mode["optional-counters"] == ["rdma_tx_packets", "rx_op_write_only"]
    [port] = rdma.statistic(f"show {LINK}")
    assert (port["sent_pkts"], port["rdma_tx_packets"], port["rx_op_write_only"]) == (3, 3, 3)

    rdma.text(f"statistic set {LINK} optional-counters rdma_rx_bytes")
    assert device.stat("mode") == f"{LINK} optional-counters rdma_rx_bytes\n"
    rdma.text(f"statistic unset {LINK} optional-counters")
    assert device.stat("mode") == rdma.text("statistic mode") == ""


def test_all_optional_counters_take_more_than_iproute2s_buffer(device, rdma):
    device.stat("-f", "local", "qp", "set", *LINK.split(), "auto", "type", "on")
    [supported] = rdma.statistic("mode supported")
    names = supported["supported optional-counters"]
    rdma.text(f"statistic set {LINK} optional-counters {','.join(names)}")
    VerbsApp(device).do("write(2)")
    [port], [counters] = rdma.statistic("show"), rdma.statistic("qp show")
    assert sum(len(name) + 20 for name in port) > 4096
    assert set(names) < set(port) and counters["tx_op_write_only"] == 2


@pytest.mark.parametrize("criteria", ["type", "pid", "type,pid"])
def test_the_automatic_mode(device, rdma, criteria):
    rdma.text(f"statistic qp set {LINK} auto {criteria} on")
    shown = f"{LINK} mode qp auto {criteria} on \n"
    assert device.stat("qp", "mode") == shown
    # 6.15 adds whether sets have the optional counters.
    assert rdma.text("statistic qp mode").replace("optional-counters on ", "") == shown
    rdma.text(f"statistic qp set {LINK} auto off")
    assert rdma.statistic("qp mode")[0]["mode"] == "qp auto off"


def test_the_sets_of_a_running_a_stopped_and_an_exited_process(device, rdma):
    rdma.text(f"statistic qp set {LINK} auto type,pid on")
    apps = [VerbsApp(device) for _ in range(3)]
    for writes, app in enumerate(apps, 1):
        app.do(f"write({writes})")
    apps[1].stop()
    apps[2].program.wait()
    assert [(s["pid"], s["comm"], s["qp-type"], s["sent_pkts"], s["lqpn"])
            for s in rdma.statistic("qp show")] == [
        (apps[0].pid, "python3", "RC", 1, [apps[0].qpn]),
        (apps[1].pid, "python3", "RC", 2, [apps[1].qpn]),
        (apps[2].pid, "python3", "RC", 3, [])]
    assert [s["cntn"] for s in rdma.statistic(f"qp show {LINK} pid {apps[1].pid}")] == [2]


def test_binding_by_hand_and_its_errors(device, rdma):
    def members():
        return {s["cntn"]: s["lqpn"] for s in rdma.json("statistic qp show")}

    first, second = sorted((VerbsApp(device) for _ in range(2)), key=lambda app: app.qpn)
    bind, unbind = f"statistic qp bind {LINK} lqpn", f"statistic qp unbind {LINK} cntn"
    rdma.text(f"{bind} {first.qpn}")
    assert "no set 9.\nerror: No such file" in rdma.error(f"{bind} {second.qpn} cntn 9")
    assert "not in set 1.\nerror: Invalid argument" in rdma.error(f"{unbind} 1 lqpn {second.qpn}")
    rdma.text(f"{bind} {second.qpn} cntn 1")
    first.do("write(1)")
    second.do("write(2)")
    [counters] = rdma.statistic("qp show")
    assert (counters["sent_pkts"], counters["lqpn"]) == (3, [first.qpn, second.qpn])

    assert "no QP 5.\nerror: No such file" in rdma.error(f"{bind} 5")
    assert "unbind it first.\nerror: Invalid argument" in rdma.error(f"{bind} {first.qpn}")
    rdma.text(f"{unbind} 1 lqpn {first.qpn}")
    assert members() == {1: [second.qpn]}
    rdma.text(f"{bind} {first.qpn} cntn 1")
    rdma.text(f"{unbind} 1")
    assert members() == {}
    rdma.error(f"{unbind} 1")


def test_on_demand_regions(device, rdma):
    app = VerbsApp(device)
    app.do("register_on_demand()")
    assert app.do("write(1)") == [0]
    plain, paged = rdma.statistic("show mr")
    assert "page_faults" not in plain and paged["page_faults"] == 1
    assert rdma.statistic(f"show mr mrn {paged['mrn']}") == [paged]
    assert rdma.statistic("mr") == [plain, paged]


def test_each_device_has_its_own_counters_and_name(device):
    first, second = "--net=127.0.0.2", "--net=127.0.0.3"
    rdma = Rdma(device, first, second, "--name", "rxe0,mlx5_0")
    rdma.text("statistic set link mlx5_0/1 optional-counters rdma_tx_packets")
    VerbsApp(device, first).do("write(1)")
    VerbsApp(device, second).do("write(2)")
    assert [(port["ifname"], port["sent_pkts"], port.get("rdma_tx_packets"))
            for port in rdma.json("statistic show")] == [("rxe0", 1, None), ("mlx5_0", 2, 2)]
    assert [(qp["ifindex"], qp["ifname"]) for qp in rdma.json("resource show qp")] == [
        (0, "rxe0"), (1, "mlx5_0")]
    Rdma(device, second, stat=lambda *words: device.stat("-f", "127.0.0.3", *words)).statistic(
        "show")


def test_a_dpdk_port_is_asked_through_the_process_that_has_it(device, namespace):
    device.enter = namespace.enter
    rdma = Rdma(device, "--iface", "eth0")
    assert "no process has the port of uroce0.\nerror: No data" in rdma.error("statistic show")
    app = VerbsApp(device, "--iface", "eth0")
    rdma.text(f"statistic qp bind {LINK} lqpn {app.qpn}")
    app.do("write(2)")
    assert rdma.statistic("qp show")[0]["sent_pkts"] == 4
    assert rdma.summary() == {"pd": 1, "cq": 1, "qp": 1, "cm_id": 0, "mr": 1, "ctx": 1, "srq": 0}
    [qp] = Rdma(device, "--iface", "eth0", "--name", "rxe0").json("resource show qp")
    assert (qp["ifname"], qp["pid"], qp["sq-psn"]) == ("rxe0", app.pid, 2)


def test_a_shared_port_has_its_programs_and_its_flows(namespace):
    def stat(*words):
        return subprocess.check_output([UROCE_STAT, *words], env=uroce.environment, text=True)

    namespace.veth("near", "far")
    with SharedHost(namespace.enter, "192.0.2.1") as host:
        uroce = host.share("--addr", "192.0.2.1/24", "--listen", vdevs=[af_packet("near")])
        rdma = Rdma(host, stat=stat, RUNTIME_DIRECTORY=str(uroce.directory))
        rdma.text(f"statistic qp set {LINK} auto pid on")
        app = VerbsApp(host)
        app.do("write(2)")
        assert rdma.statistic("qp show")[0]["sent_pkts"] == 2
        # A program that can't see the application's socket reads the statistics file.
        assert Rdma(host, stat=stat).statistic("qp show")[0]["lqpn"] == [app.qpn]
        flow = uroce.start_flow("192.0.2.1", "write", rate="1M")
        uroce.wait_flow(flow, "running")
        assert {qp["lqpn"] for qp in rdma.json("resource show qp")} == set(uroce.qps())
        assert rdma.summary()["qp"] == 3 and rdma.summary()["ctx"] == 1
