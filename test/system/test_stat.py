# SPDX-License-Identifier: BSD-3-Clause
"""uroce-stat's commands that print once, and how uroce-stat finds instances."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from harness import UROCE_STAT, eventually

from .rundir import new_rundir
from .support import FAR, LONG_ACK_TIMEOUT, frozen

# What `rdma statistic show` and `rdma -j statistic show` of iproute2 6.1 printed for rxe.
RXE_TEXT = (
    "link rxe0/1 sent_pkts 3 rcvd_pkts 0 duplicate_request 0 out_of_seq_request 0 rcvd_rnr_err 0 "
    "send_rnr_err 0 rcvd_seq_err 0 ack_deferred 0 retry_exceeded_err 0 retry_rnr_exceeded_err 0 "
    "completer_retry_err 0 send_err 0 link_downed 0 rdma_sends 3 rdma_recvs 0 \n")
RXE_JSON = (
    '[{"ifname":"rxe0","port":1,"sent_pkts":3,"rcvd_pkts":0,"duplicate_request":0,'
    '"out_of_seq_request":0,"rcvd_rnr_err":0,"send_rnr_err":0,"rcvd_seq_err":0,"ack_deferred":0,'
    '"retry_exceeded_err":0,"retry_rnr_exceeded_err":0,"completer_retry_err":0,"send_err":0,'
    '"link_downed":0,"rdma_sends":3,"rdma_recvs":0}]\n')
RXE_COUNTERS = dict(list(json.loads(RXE_JSON)[0].items())[2:])


def names(rundir, options=""):
    return [link["ifname"] for link in rundir.json(f"{options} show")]


def connect(uroce, qps):
    flow = uroce.add_flow(FAR, "write", qps=qps, count=100 * qps, depth=1, timeout=LONG_ACK_TIMEOUT)
    assert uroce.wait_flow(flow, "ready")["state"] == "ready"
    return flow, list(uroce.qps())


def test_uroce_stat_links_no_dpdk():
    libraries = subprocess.check_output(["ldd", UROCE_STAT], text=True)
    assert "libmicrohttpd" in libraries and "librte" not in libraries


def test_show_prints_the_bytes_that_iproute2_does(rundir):
    rundir.fake().add_device("rxe0", hw_counters=RXE_COUNTERS)
    for words in ["", "show", "s", "list", "sh l", "show link rxe0/1", "show link rxe0"]:
        assert rundir.text(words) == RXE_TEXT
    assert rundir.text("-j show") == rundir.text("show --json") == RXE_JSON
    assert rundir.text("-p").startswith("link rxe0/1 \n    sent_pkts 3 \n    rcvd_pkts 0 \n")
    assert rundir.text("-jp") == json.dumps(json.loads(RXE_JSON), indent=4) + "\n"


def test_show_has_the_instances_values_and_begins_as_rxe_does(rundir):
    uroce = rundir.start()
    flow, _ = connect(uroce, 1)
    uroce.ask("/rdma/flow/start", flow)
    uroce.wait_flow(flow)
    near, far = uroce.stats("uroce0"), uroce.stats("uroce1")
    assert near["sent_pkts"] >= 100 and list(near)[:15] == list(RXE_COUNTERS)
    assert rundir.json("show") == [{"ifname": "uroce0", "port": 1, **near},
                                   {"ifname": "uroce1", "port": 1, **far}]
    assert rundir.json("show link uroce1/1 group iw_stats") == [
        {"ifname": "uroce1", "port": 1, **uroce.stats("uroce1", group="iw_stats")}]


def test_values_are_exact_in_all_64_bits(rundir):
    values = {f"n{n}": n for n in [2**32, 2**53 + 1, 2**63 - 1, 2**63, 10**19, 2**64 - 1]}
    fake = rundir.fake()
    fake.add_device("x0", hw_counters=values)
    fake.replies["/odd"] = {"text": f'"{2**64 - 1}, -1 \\', "signed": -1, "list": [2**63, 0]}
    assert rundir.json("show") == [{"ifname": "x0", "port": 1, **values}]
    pairs = "".join(f"{name} {value} " for name, value in values.items())
    assert rundir.text("show") == f"link x0/1 {pairs}\n"
    assert rundir.json("cmd /odd") == json.loads(rundir.text("-p cmd /odd")) == fake.replies["/odd"]


def test_set_switches_off_what_it_does_not_name(rundir):
    rundir.start()
    assert (rundir.text("mode"), rundir.json("mode")) == ("", [])
    rundir.text("set link uroce0/1 optional-counters rdma_tx_bytes,cc_rx_ce_pkts")
    assert rundir.text("mode") == "link uroce0/1 optional-counters cc_rx_ce_pkts,rdma_tx_bytes\n"
    rundir.text("se l uroce0 o", "RDMA_rx_*, rdma_tx_bytes")
    on = ["rdma_tx_bytes", "rdma_rx_packets", "rdma_rx_bytes"]
    assert rundir.json("mode link uroce0/1") == [
        {"ifname": "uroce0", "port": 1, "optional-counters": on}]
    assert "rdma_tx_bytes 0" in rundir.text("show") and "cc_rx_ce_pkts" not in rundir.text("show")
    rundir.text("unset link uroce0/1 optional-counters")
    assert rundir.text("mode") == ""


def test_set_takes_all_that_is_supported_though_no_request_could_hold_it(rundir):
    rundir.start()
    [link] = rundir.json("mode supported link uroce1/1")
    supported = ",".join(link["supported optional-counters"])
    assert len(supported) > 1022
    assert rundir.text("mo su l uroce1") == (
        f"link uroce1/1 supported optional-counters {supported}\n")
    rundir.text("set link uroce1/1 optional-counters", supported)
    assert rundir.text("mode") == f"link uroce1/1 optional-counters {supported}\n"


def test_qp_set_auto_changes_the_mode_and_qp_show_lists_the_sets(rundir):
    uroce = rundir.start()
    _, qpns = connect(uroce, 2)
    for words, mode in [("type on", "type on"), ("pid,type on", "type,pid on"),
                        ("type off", "pid on"), ("off", "off"), ("type,pid on", "type,pid on")]:
        rundir.text(f"qp set link uroce0/1 auto {words}")
        assert rundir.text("qp mode link uroce0/1") == f"link uroce0/1 mode qp auto {mode} \n"
    assert rundir.json("qp mode")[1] == {
        "ifindex": 1, "ifname": "uroce1", "port": 1, "mode": "qp auto off"}
    pid = uroce.process.pid
    assert re.fullmatch(rf"link uroce0/1 cntn \d+ qp-type RC pid {pid} comm uroce (\w+ \d+ )+\n"
                        rf"    LQPN: <{qpns[0]},{qpns[1]}>\n", rundir.text("qp show"))
    assert len(rundir.json(f"qp show link uroce0/1 pid {pid} qp-type ud,rc")) == 1
    assert rundir.json(f"qp show pid {pid + 1}") == rundir.json("qp show qp-type UD") == []


def test_qp_bind_and_unbind_move_qps_between_sets(rundir):
    uroce = rundir.start()
    flow, (a, b, c, d) = connect(uroce, 4)
    rundir.text(f"qp bind link uroce0/1 lqpn {a}")
    [first] = [found["cntn"] for found in rundir.json("qp")]
    rundir.text(f"qp bind link uroce0/1 lqpn {b} cntn {first}")
    rundir.text(f"qp b l uroce0 l {c:#x} c {first}")
    rundir.text(f"qp bind link uroce0/1 lqpn {d}")
    uroce.ask("/rdma/flow/start", flow)
    uroce.wait_flow(flow)
    values = uroce.ask("/rdma/set/stats", "uroce0", set=first)
    assert values["sent_pkts"] >= 3
    assert rundir.json(f"qp show link uroce0/1 cntn {first}") == [
        {"ifindex": 0, "ifname": "uroce0", "port": 1, "cntn": first, **values, "lqpn": [a, b, c]}]
    assert [found["lqpn"] for found in rundir.json(f"qp show lqpn 2,{d}-99999")] == [[d]]
    assert f"no QP {d} in set" in rundir.refusal(f"qp unbind link uroce0/1 cntn {first} lqpn {d}")
    rundir.text(f"qp unbind link uroce0/1 cntn {first} lqpn {b}")
    assert [found["lqpn"] for found in rundir.json("qp")] == [[a, c], [d]]
    rundir.text(f"qp unbind link uroce0/1 cntn {first}")
    assert [found["lqpn"] for found in rundir.json("qp")] == [[d]]


@pytest.mark.parametrize("meanwhile, words, status, asked", [
    ({}, "", 0, [16, 17, 18]), ({17: {"set": 0}}, "", 0, [16, 17, 18]),
    ({17: {"set": 1}}, "", 1, [16, 17]), ({}, "lqpn 17", 1, [17])])
def test_unbinding_a_whole_set_passes_over_qps_that_left(rundir, meanwhile, words, status, asked):
    fake = rundir.fake()
    fake.add_device("x0")
    fake.replies.update({
        "/rdma/qp/list,x0": {"items": {qpn: {"set": 1} for qpn in (16, 17, 18)}},
        "/rdma/qp/list,x0,from=17": {"items": {**meanwhile, 18: {"set": 1}}},
        "/rdma/set/unbind,x0,qpn=16": {"set": 1},
        "/rdma/set/unbind,x0,qpn=17": {"error": "refused"},
        "/rdma/set/unbind,x0,qpn=18": {"set": 1}})
    result = rundir.run(f"qp unbind link x0/1 cntn 1 {words}")
    assert (result.returncode, result.stderr) == (status, "uroce-stat: x0: refused\n" * status)
    assert [int(request[-2:]) for request in fake.requests if "unbind" in request] == asked


@pytest.mark.parametrize("kept, note", [
    ([2, 3], "1 older event was"), ([41, 42, 50], "47 older events were")])
def test_events_say_how_many_were_overwritten(rundir, kept, note):
    fake = rundir.fake()
    fake.add_device("x0")
    fake.replies["/rdma/events,x0"] = {"items": {number: {"qpn": 17} for number in kept}}
    text, records = rundir.run("events"), rundir.run("-j events")
    for result in text, records:
        assert (result.returncode, result.stderr) == (0, f"uroce-stat: x0: {note} overwritten\n")
    assert len(text.stdout.splitlines()) == len(kept)
    assert [event["event"] for event in json.loads(records.stdout)] == kept


def test_events_show_the_reason_and_the_detail(rundir):
    uroce = rundir.start()
    assert (rundir.text("events"), rundir.json("events")) == ("", [])
    uroce.run_flow(FAR, "write", fault="bad_key")
    [(number, event)] = uroce.items("/rdma/events", "uroce0").items()
    assert rundir.json("events link uroce0/1") == [
        {"ifname": "uroce0", "port": 1, "event": int(number), **event}]
    near, far = rundir.text("events").splitlines()
    assert near.endswith(f"qpn {event['qpn']} {event['reason']}: {event['detail']}")
    assert re.match(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{3} link uroce1/1 ", far)


def test_cmd_merges_pages_and_has_an_exit_status(rundir):
    uroce = rundir.start()
    _, qpns = connect(uroce, 300)
    assert rundir.json("cmd /rdma/qp/list,uroce0") == {
        "items": uroce.items("/rdma/qp/list", "uroce0")}
    later = rundir.json("cmd", f" /rdma/qp/list, uroce0, From = {qpns[100]}\r\n")
    assert list(map(int, later["items"])) == qpns[100:]
    failed = rundir.run("cmd /rdma/qp/info,uroce0,qpn=5")
    assert failed.returncode == 1 and json.loads(failed.stdout)["error"] in failed.stderr


def test_devices_with_the_same_name_get_their_instances_prefix(rundir):
    rundir.start("a")
    second = rundir.start("a", suffix=":1")
    rundir.start("b", "--name", "solo")
    assert names(rundir) == rundir.json("cmd /rdma/list") == [
        "a_uroce0", "a_uroce1", "a:1_uroce0", "a:1_uroce1", "solo0", "solo1"]
    assert names(rundir, "-f a") == names(rundir)[:4]
    assert names(rundir, "-f a:0") == names(rundir, "-f a:1") == ["uroce0", "uroce1"]
    assert "a_uroce0, a:1_uroce0" in rundir.refusal("set link uroce0/1 optional-counters all")
    assert "-f" in rundir.refusal("cmd /rdma/flow/del,all")
    rundir.text("set link a:1_uroce0/1 optional-counters cc_rx_ce_pkts")
    assert rundir.text("mode") == "link a:1_uroce0/1 optional-counters cc_rx_ce_pkts\n"
    rundir.text("cmd /rdma/stats/lifespan,a:1_uroce1,ms=77")
    assert second.ask("/rdma/stats/lifespan", "uroce1")["ms"] == 77


def test_stale_sockets_and_other_dpdk_programs_are_ignored(rundir):
    rundir.fake("stale").close()
    rundir.fake("testpmd")
    for words in ["show", "mode", "qp", "events", "top", "cmd /rdma/list"]:
        assert "no uroce is running" in rundir.refusal(words)
    rundir.start()
    assert names(rundir) == ["uroce0", "uroce1"]
    assert "prefix 'testpmd'" in rundir.refusal("-f testpmd")


@pytest.mark.parametrize("reply", [b"{", b"[]", b'{"/x":99999999999999999999}', b'{"/x":"\xff"}',
                                   {"items": {}, "next": 1}])
def test_a_broken_reply_is_a_failure(rundir, reply):
    fake = rundir.fake()
    fake.add_device("x0")
    fake.replies["/x"] = fake.replies["/x,from=1"] = reply
    assert re.search("not valid|never end", rundir.refusal("cmd /x"))


def test_a_stopped_instance_is_left_out_and_loses_no_client_slot(rundir):
    stopped = rundir.start("a")
    rundir.start("b", "--name", "live")
    with frozen(stopped), ThreadPoolExecutor() as pool:
        results = list(pool.map(rundir.run, ["show"] * 4))
    for result in results:
        assert result.returncode == 0 and "instance a: it does not answer" in result.stderr
        assert re.findall(r"link (\w+)", result.stdout) == ["live0", "live1"]
    assert len(names(rundir)) == 4

    def connects():
        """DPDK frees a slot a moment after its client has left, and hangs up until then."""
        with suppress(json.JSONDecodeError):
            return stopped.connect()

    for _ in range(9):  # the harness has the tenth
        eventually(connects, "a client slot")
    assert "as many telemetry clients" in rundir.refusal("-f a")


def test_more_readers_than_client_slots_are_all_served(rundir):
    rundir.start()
    with ThreadPoolExecutor(16) as pool:
        assert list(pool.map(names, [rundir] * 32)) == [["uroce0", "uroce1"]] * 32


@pytest.fixture(scope="module")
def steady():
    """A runtime directory, and a function that tells whether its instance is unchanged."""
    with new_rundir() as rundir:
        _, qpns = connect(rundir.start(), 1)
        rundir.text("set link uroce0/1 optional-counters cc_rx_ce_pkts")
        rundir.text(f"qp bind link uroce0/1 lqpn {qpns[0]}")

        def state():
            return [rundir.text(words) for words in ("mode", "qp mode", "qp show")]

        before = state()
        yield rundir, lambda: state() == before


@pytest.mark.parametrize("words, cause", [
    ("junk", "unknown command 'junk'"),
    ("\x1b[2J", "'\\x1b[2J'"),
    ("-x", "unknown option '-x'"),
    ("--junk", "unknown option '--junk'"),
    ("-f", "needs a value"),
    ("-f ../.. show", "no uroce with"),
    ("show junk", "unknown parameter 'junk'"),
    ("show --listen :1", "show takes no --listen"),
    ("show link uroce9/1", "use uroce0, uroce1"),
    ("show link uroce0/2", "only port 1"),
    ("show link /1", "unknown device"),
    ("show link uroce0/1 group junk", "unknown group"),
    ("show link uroce0/1 group " + "x" * 2000, "too long"),
    ("mode junk", "unknown parameter"),
    ("set", "'link' is missing"),
    ("set link", "missing the link"),
    ("set link uroce0/1", "'optional-counters' is missing"),
    ("set link uroce0/1 optional-counters", "missing the names"),
    ("set link uroce0/1 optional-counters ,", "no optional counter ''"),
    ("set link uroce0/1 optional-counters rdma_tx_bytes,junk", "no optional counter 'junk'"),
    ("set link uroce0/1 optional-counters rdma_tx_bytes,sent_pkts", "not optional"),
    ("set link uroce0/1 optional-counters rdma_tx_bytes junk", "unknown parameter"),
    ("unset link uroce0/1", "is missing"),
    ("unset link uroce0/1 optional-counters cc_rx_ce_pkts", "unknown parameter"),
    ("qp junk", "unknown parameter"),
    ("qp show cntn", "missing"),
    ("qp show cntn 1-x", "not a number"),
    ("qp show lqpn -1", "unknown option"),
    ("qp set link uroce0/1 auto", "missing the criteria"),
    ("qp set link uroce0/1 auto type", "'on' is missing"),
    ("qp set link uroce0/1 auto type,junk on", "unknown auto mode"),
    ("qp set link uroce0/1 auto type on junk", "unknown parameter"),
    ("qp bind link uroce0/1", "'lqpn' is missing"),
    ("qp bind link uroce0/1 lqpn 5", "no QP"),
    ("qp bind link uroce0/1 lqpn 4294967313", "out of range"),
    ("qp bind link uroce0/1 lqpn 17 cntn 0", "out of range"),
    ("qp unbind link uroce0/1", "'cntn' is missing"),
    ("qp unbind link uroce0/1 cntn 99", "no set 99"),
    ("qp unbind link uroce0/1 cntn 1 lqpn", "missing the number"),
    ("events junk", "unknown parameter"),
    ("cmd", "missing the request"),
    ("cmd junk", "begins with /"),
    ("cmd /junk", "unknown command"),
    ("cmd /rdma/info,junk", "unknown device"),
    ("cmd /" + "x" * 2000, "too long"),
    ("top --interval 0", "out of range"),
    ("top --qps junk", "not a number"),
    ("top --sort junk", "auto, trouble"),
    ("export --listen 9879", "ADDR:PORT"),
    ("export --listen 127.0.0.1:65536", "out of range"),
    ("export junk", "unknown parameter"),
    ("sysfs", "missing the directory"),
    ("sysfs /dev/null/x", "Not a directory"),
], ids=lambda text: text[:60])
def test_junk_gets_one_line_and_changes_nothing(steady, words, cause):
    rundir, is_unchanged = steady
    assert cause in rundir.refusal(words)
    assert is_unchanged()


def test_help_fits_80_columns(rundir):
    assert rundir.text("help") == rundir.text("-h") == rundir.text("qp help")
    assert max(map(len, rundir.text("help").splitlines())) <= 80


def test_output_that_can_not_be_written_is_a_failure(steady):
    with open("/dev/full", "w") as full:
        assert subprocess.run([UROCE_STAT], env=steady[0].environment, stdout=full).returncode == 1
