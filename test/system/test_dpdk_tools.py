# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's log levels, traces and telemetry, and the console's commands from testpmd."""
import json
import re
import subprocess
import time

import pytest

from harness import BUILD, UROCE_STAT, LocalDevice, eventually

from .support import FAR, NOBODY, assert_done, replies, run


def fail_a_flow(uroce):
    assert uroce.run_flow(FAR, "write", fault="bad_key")["state"] == "failed"


def log_types(uroce):
    return set(re.findall(r"(?m)^uroce\.(\w+): ", uroce.log))


def test_by_default_a_failed_qp_is_logged_at_both_ends_and_nothing_else_is(start):
    uroce = start("--pair")
    assert_done(uroce.run_flow(FAR, "write", count=10), 10)
    assert not log_types(uroce)
    fail_a_flow(uroce)
    assert re.search(r"uroce.transport: uroce0: QP \d+: remote_access: .* refused key", uroce.log)
    assert re.search(r"uroce.transport: uroce1: QP \d+: access_denied: ", uroce.log)


def test_the_log_says_how_much_of_a_flood_it_has_left_out(start):
    uroce = start("--pair")
    for _ in range(100):
        uroce.start_flow(FAR, "write", fault="bad_key")

    def left_out():
        return sum(map(int, re.findall(r"\((\d+) earlier lines were left out\)", uroce.log)))

    def each_failure_is_logged_or_counted():
        fail_a_flow(uroce)
        failures = [event for device in ("uroce0", "uroce1")
                    for event in uroce.items("/rdma/events", device).values()
                    if event["reason"] in ("remote_access", "access_denied")]
        time.sleep(0.3)
        return left_out() + uroce.log.count("uroce.transport") == len(failures)

    eventually(each_failure_is_logged_or_counted, "the log to catch up")
    assert left_out() > 0


@pytest.mark.parametrize("level, types", [
    ("uroce.*:debug", {"port", "net", "transport", "cm"}),
    ("uroce.cm:debug", {"cm", "transport", "port"}),
    ("uroce.*:error", set())])
def test_eals_option_sets_each_parts_level(start, level, types):
    uroce = start("--pair", eal=[f"--log-level={level}"])
    fail_a_flow(uroce)
    uroce.ask("/rdma/link", "uroce0", state="down")
    assert log_types(uroce) == types
    assert ("goes from INIT to RTR" in uroce.log) == (level == "uroce.*:debug")


@pytest.mark.parametrize("options, is_logged", [
    ([], False), (["--log-level", "warning"], True), (["--log-level=uroce.cm:debug"], False),
    (["--log-level=uroce.*:err", "--log-level=*transport:5"], True)])
def test_a_verbs_program_logs_only_on_request(namespace, options, is_logged):
    with LocalDevice(namespace.enter) as device:
        command = ("ibv_rc_pingpong", "-g", 1)
        device.serve(*command, port=18515)
        client = device.start(*options, "--impair", "loss=100", *command, device.address)
        assert ("uroce.transport: uroce0: QP" in client.wait(1)) == is_logged
        assert "names no log type" in device.start("--log-level=eal:debug", "true").wait(125)
        assert "is not valid" in device.start("--log-level=loud", "true").wait(125)


def test_trace_points_reach_eals_trace(start, tmp_path):
    uroce = start("--pair", eal=["--trace=uroce.*", f"--trace-dir={tmp_path}"])
    assert_done(uroce.run_flow(FAR, "write", count=10), 10)
    fail_a_flow(uroce)
    uroce.stop()
    [trace] = tmp_path.iterdir()
    events = subprocess.check_output(["babeltrace2", trace], text=True)
    assert set(re.findall(r" (uroce\.[\w.]+):", events)) == {
        "uroce.port.rx_burst", "uroce.port.tx_burst", "uroce.port.link_state", "uroce.qp.state",
        "uroce.cm.receive", "uroce.device.event"}
    assert 'device = "uroce0", reason = "remote_access"' in events


def test_a_program_on_the_c_api_serves_the_commands_and_uroce_stat_finds_it(start):
    program = start(program=BUILD / "test/system/api-program", vdevs=["net_ring0"])
    assert program.ask("/rdma/list") == ["mine0"]
    assert program.ask("/rdma/impair", "mine0", loss=1)["impaired"] == 1
    assert program.ask("/rdma/link", "mine0", state="down") == {"state": "down"}
    shown = subprocess.check_output([UROCE_STAT, "-j", "show"], env={
        **program.environment, "UROCE_RUNTIME_DIR": str(program.directory)})
    assert [(link["ifname"], link["link_downed"]) for link in json.loads(shown)] == [("mine0", 1)]


def test_the_console_takes_testpmds_commands():
    pairs = [("show port info 1", "show device uroce1"), ("show port stats all", "show stats all"),
             ("show port xstats 0", "show stats uroce0 xstats")]
    lines = [f"flow add uroce0 to {FAR} op send count 5", "start", "wait", "sleep 0.05",
             *(line for pair in pairs for line in pair), "clear port stats 0", "show port stats 0",
             "exit", "show devices"]
    *shown, cleared = replies(run("--pair", "--json", "-i", stdin="\n".join(lines)))[2:]
    assert shown[0::2] == shown[1::2] and len(shown) == 2 * len(pairs)
    assert shown[2]["uroce0"]["sent_pkts"] > 5 and cleared["sent_pkts"] == 0


def test_the_console_shows_one_flow_and_the_neighbours():
    lines = [f"flow add uroce0 to {FAR} op send count 5", "start", "wait",
             f"flow add uroce0 to {NOBODY} op send", "sleep 0.3", "show flow 1",
             "show neighbours uroce0", "show port info all", "show flow 3"]
    result = run("--pair", "-i", stdin="\n".join(lines))
    rows = [line.split() for line in result.stdout.splitlines()]
    for row in (["messages", "5"], ["addr", "mac", "state", "users"], ["uroce1:"]):
        assert row in rows, result.stdout
    assert [FAR, "02:00:c0:00:02:02", "reachable"] in [row[:3] for row in rows]
    assert [NOBODY, "-", "incomplete"] in [row[:3] for row in rows]
    assert "no flow has id 3" in result.stderr
