# SPDX-License-Identifier: BSD-3-Clause
"""The local device's statistics, across its processes and after them."""

import json
import os
import signal
import struct
import subprocess
from contextlib import closing

import pytest

from harness.telemetry import CommandError, Telemetry
from harness.verbs import UROCE_STAT
from harness.waiting import TIMEOUT, eventually
from system.monitors import debian_program, free_address, get, samples

from .app import VerbsApp

SOCKET = "dpdk_telemetry.v2"
PINGPONG_PORT = 18515


def ask(device, path, params=""):
    reply = json.loads(device.stat("-j", "cmd", f"/rdma/{path},uroce0,{params}".rstrip(",")))
    return {int(key): item for key, item in reply["items"].items()} if "items" in reply else reply


def refusal(device, *words):
    result = subprocess.run([UROCE_STAT, *words], env=device.environment, text=True,
                            capture_output=True, timeout=TIMEOUT)
    assert result.returncode == 1, result
    return result.stderr


def sets(device):
    return [(item.get("pid"), item["qps"], ask(device, "set/stats", f"set={number}")["sent_pkts"])
            for number, item in ask(device, "set/list").items()]


def sockets(device, prefix="local"):
    return sorted(path.name.removeprefix(SOCKET)
                  for path in (device.directory / "dpdk" / prefix).glob(f"{SOCKET}*"))


def telemetry(device, suffix=""):
    return closing(Telemetry(device.directory / "dpdk" / "local" / (SOCKET + suffix)))


def test_settings_made_before_any_program_apply_and_counts_outlive_the_programs(device, tmp_path):
    assert "no uroce is running" in refusal(device, "show")
    assert "no program has used the local device" in refusal(device, "-f", "local", "show")
    assert not (device.directory / "uroce0").exists()
    device.stat(*"-f local set link uroce0/1 optional-counters tx_op_send_only".split())
    device.stat(*"qp set link uroce0/1 auto pid on".split())
    device.pair("ibv_rc_pingpong", "-g", 1, "-s", 64, "-n", 50, port=PINGPONG_PORT)

    [port] = json.loads(device.stat("-j", "show"))
    assert port["ifname"] == "uroce0"
    assert [port[name] for name in ["rdma_sends", "rdma_recvs", "tx_op_send_only"]] == [100] * 3
    shown = json.loads(device.stat("-j", "qp", "show"))
    assert [(item["comm"], item["rdma_recvs"], item["lqpn"]) for item in shown] == [
        ("ibv_rc_pingpong", 50, [])] * 2
    assert device.stat("mode") == "link uroce0/1 optional-counters tx_op_send_only\n"
    info = ask(device, "info")
    assert (info["state"], info["processes"], info["addrs"]) == ("up", 0, ["192.0.2.1/24"])
    assert "uroce0" in device.stat("top", "--once", "--interval", 0.01)
    device.stat("sysfs", tmp_path, "--once")
    counters = tmp_path / "class/infiniband/uroce0/ports/1/hw_counters"
    assert (counters / "rdma_sends").read_text() == "100\n"
    assert sockets(device) == []


def test_exporter_follows_the_device_from_before_its_first_process(device):
    address = free_address()
    series = 'rdma_rx_write_requests_total{device="uroce0",port="1",prefix="local"}'
    with subprocess.Popen([UROCE_STAT, "export", "--listen", address],
                          env=device.environment) as exporter:
        try:
            eventually(lambda: get(address, "/metrics")[0] == 200, "the exporter to answer")
            app = VerbsApp(device)
            app.do("write(3)")
            assert f'qpn="{app.qpn}"' in get(address, "/metrics")[1]
            app.kill()
            assert samples(get(address, "/metrics")[1])[series] == "3"
        finally:
            exporter.kill()


def test_killed_process_leaves_the_lists_but_not_the_totals(device):
    victim, survivor = VerbsApp(device), VerbsApp(device)
    ask(device, "set/mode", "auto=pid")
    victim.do("write(3)")
    survivor.do("write(5)")
    assert {qpn: (qp["pid"], qp["sent_pkts"]) for qpn, qp in ask(device, "qp/list").items()} == {
        victim.qpn: (victim.pid, 3), survivor.qpn: (survivor.pid, 5)}
    assert [mr["pid"] for mr in ask(device, "mr/list").values()] == [victim.pid, survivor.pid]
    assert device.stats("iw_stats")["tcpCurrEstab"] == 2
    assert victim.do("write(key=1)") != [0]
    child = survivor.do("fork(False)")
    try:
        victim.kill()
        assert list(ask(device, "qp/list")) == [survivor.qpn]
        assert [mr["pid"] for mr in ask(device, "mr/list").values()] == [survivor.pid]
        survivor.kill()
        assert ask(device, "qp/list") == {}, "a child keeps its parent's QPs in the list"
    finally:
        os.kill(child, signal.SIGKILL)
    assert device.stats("iw_stats")["tcpCurrEstab"] == 0

    successor = VerbsApp(device)
    successor.do("write(1)")
    assert device.stats()["rx_write_requests"] == 9
    assert device.stats("iw_stats")["tcpCurrEstab"] == 1
    assert sorted(sets(device)) == sorted(
        [(victim.pid, 0, 5), (survivor.pid, 0, 5), (successor.pid, 1, 1)])
    assert {(event["pid"], event["qpn"]) for event in ask(device, "events").values()} == {
        (victim.pid, victim.qpn)}
    assert sockets(device) == [""]


def test_page_faults_outlive_their_process(device):
    app = VerbsApp(device)
    if not (info := ask(device, "info"))["odp"]:
        pytest.skip(f"there is no on-demand paging: {info['odp_reason']}")
    app.do("register_on_demand()")
    assert app.do("write()") == [0]
    assert [mr.get("page_faults_remote") for mr in ask(device, "mr/list").values()] == [None, 1]
    app.kill()
    assert device.stats()["page_faults_remote"] == 1


def test_each_process_answers_for_the_whole_device(device):
    first, second = VerbsApp(device), VerbsApp(device)
    first.do("write(2)")
    second.do("write(3)")
    assert first.do("fork(True)") == 0
    assert sockets(device) == ["", ":1"]
    assert device.stat("cmd", "/rdma/list").split() == ['["uroce0"]']
    for instance, app in enumerate([first, second]):
        output = subprocess.run(
            [debian_program("dpdk-telemetry.py"), "-f", "local", "-i", str(instance)],
            env=device.environment,
            input="/info\n/rdma/stats,uroce0,name=rx_write_requests\n/help,/rdma/list\n/no\n",
            text=True, stdout=subprocess.PIPE, check=True, timeout=TIMEOUT).stdout
        info, stats, help_, unknown = map(json.loads, output.splitlines())
        assert info["/info"]["pid"] == app.pid
        assert stats == {"/rdma/stats": {"rx_write_requests": 6}}
        assert help_ == {"/help": {"/rdma/list": "List the devices. Takes no parameters"}}
        assert unknown == {"/no": None}

    with telemetry(device) as client:
        assert client.ask("/rdma/qp/info", "uroce0", qpn=second.qpn)["sq_psn"] == 3
        number = client.ask("/rdma/set/bind", "uroce0", qpn=second.qpn)["set"]
        device.stat("qp", "bind", "link", "uroce0/1", "lqpn", first.qpn, "cntn", number)
        with pytest.raises(CommandError, match=f"in set {number} already"):
            client.ask("/rdma/set/bind", "uroce0", qpn=second.qpn)
        with pytest.raises(CommandError, match="has no QP"):
            client.ask("/rdma/qp/info", "uroce0", qpn=second.qpn + 1)
        assert "too long" in client.request(b"/rdma/stats," + b"x" * 4000)["error"]
        assert client.request(b"\xff\"") is None
        ask(device, "stats/lifespan", "ms=7")
        assert client.ask("/rdma/stats/lifespan", "uroce0")["ms"] == 7
    first.do("write(1)")
    second.do("write(2)")
    assert sets(device) == [(None, 2, 3)]
    assert first.program.wait().count("\n") == 4, "it printed more than its four values"
    assert sockets(device) == [":1"]


def test_stopped_process_holds_up_only_what_needs_it(device):
    stopped = VerbsApp(device)
    stopped.do("write(2)")
    stopped.stop()
    running = VerbsApp(device)
    assert ask(device, "qp/list")[stopped.qpn]["sent_pkts"] == 2
    with telemetry(device, ":1") as client:
        with subprocess.Popen([UROCE_STAT, "cmd", "/rdma/set/mode,uroce0,auto=type"],
                              env=device.environment, stdout=subprocess.DEVNULL) as change:
            with pytest.raises(CommandError, match=f"process {stopped.pid} does not answer"):
                client.ask("/rdma/set/bind", "uroce0", qpn=stopped.qpn)
    assert change.returncode == 0
    running.do("write(1)")
    assert sets(device) == [(None, 1, 1)]
    os.kill(stopped.pid, signal.SIGCONT)
    eventually(lambda: sets(device) == [(None, 2, 1)], "the mode, and not the bind, to take effect")


def test_link_and_impairments_reach_every_process(device):
    first, second = VerbsApp(device), VerbsApp(device, "--impair", "dup=100")
    assert ask(device, "info")["impaired"] == 1
    assert ask(device, "impair")["dup"] == "100"
    ask(device, "impair", "off")
    assert ask(device, "info")["impaired"] == 0
    assert ask(device, "impair", "ecn=100")["ecn"] == "100"
    with telemetry(device) as one, telemetry(device, ":1") as other:
        one.ask("/rdma/impair", "uroce0", "off")
        assert other.ask("/rdma/impair", "uroce0")["ecn"] == "0"
    assert ask(device, "link", "state=down") == {"state": "down"}
    assert [app.do("context.query_port(1).state") for app in (first, second)] == [1, 1]
    ask(device, "link", "state=up")
    assert device.stats()["link_downed"] == 1
    assert "several processes" in refusal(device, "cmd", "/rdma/capture,uroce0,file=a.pcap")
    second.kill()
    ask(device, "capture", "file=a.pcap")
    first.do("write()")
    assert ask(device, "capture", "off")["frames"] > 0
    first.kill()
    assert "and it has none" in refusal(device, "cmd", "/rdma/capture,uroce0,off")


def test_processes_with_one_pid_have_a_set_each(device, namespace):
    device.enter = [*namespace.enter, "unshare", "--pid", "--kill-child",
                    *device.enter[len(namespace.enter):]]
    device.stat(*"-f local qp set link uroce0/1 auto pid on".split())
    for count in [1, 2]:
        VerbsApp(device).do(f"write({count})")
    assert sets(device) == [(1, 1, 1), (1, 1, 2)]


def test_queues_and_regions_that_come_and_go_take_no_more_room(device, full):
    app = VerbsApp(device)
    ask(device, "set/mode", "auto=type+pid")
    app.do("cycle(1)")
    stats_file = device.directory / "uroce0" / "ledger"
    before = stats_file.stat()
    for _ in range(20 if full else 1):
        app.do("cycle(5000)")
    assert stats_file.stat().st_blocks == before.st_blocks
    assert before.st_blocks * 512 < 128 * 1024 and before.st_mode & 0o777 == 0o600


def test_process_on_an_interface_is_an_instance_of_its_own(device, namespace):
    device.enter = list(namespace.enter)
    app = VerbsApp(device, "--iface", "eth0")
    assert app.do("write(2)") == [0, 0]
    [port] = json.loads(device.stat("-j", "-f", "eth0", "show"))
    assert port["rx_write_requests"] == 2
    app.program.wait()
    assert sockets(device, "eth0") == []


def test_program_runs_without_a_place_for_telemetry(device):
    device.environment["RUNTIME_DIRECTORY"] = "/dev/null"
    app = VerbsApp(device)
    assert ask(device, "qp/info", f"qpn={app.qpn}")["pid"] == app.pid
    assert app.program.wait() == f"[0, {app.qpn}]\n"


def test_a_statistics_file_of_another_version_is_refused(device):
    device.stat(*"-f local qp set link uroce0/1 auto off".split())
    with open(device.directory / "uroce0" / "ledger", "r+b") as stats_file:
        stats_file.write(struct.pack("Q", 1))
    assert "another version" in refusal(device, "show")
    assert "another version" in device.start("ibv_rc_pingpong").wait(1)


def test_a_program_on_a_port_makes_no_local_device_appear(device):
    device.run("--eal", "--no-pci --no-huge --no-shconf -m 64 --vdev net_null0",
               "--addr", "192.0.2.1/24", "ibv_devinfo")
    assert "no uroce is running" in refusal(device, "show")
