# SPDX-License-Identifier: BSD-3-Clause
"""uroce-stat top: one sample, and the full screen."""

import os
import re
import signal

import pytest

from harness import UROCE_STAT

from .support import FAR, LONG_ACK_TIMEOUT, start_load
from .terminal import Terminal


def start_top(rundir):
    return Terminal([UROCE_STAT, "top", "--interval", 0.1], {**rundir.environment, "TERM": "vt100"})


def add_qps(fake, device, counts):
    """Adds a device with QPs. `counts` has the bytes sent and the timeouts, by QPN."""
    fake.add_device(device, hw_counters={"sent_bytes": 0, "local_ack_timeout_err": 0})
    fake.replies[f"/rdma/qp/list,{device}"] = {"items": {
        qpn: {"state": "RTS", "sent_bytes": sent, "local_ack_timeout_err": timeouts}
        for qpn, (sent, timeouts) in counts.items()}}


@pytest.mark.parametrize("op, fault, state, cause", [
    ("send", "no_receive", "RTS", "rcvd_rnr_err"), ("write", "bad_key", "ERR", "remote_access")])
def test_one_command_finds_the_troubled_qp_among_1000(rundir, op, fault, state, cause):
    uroce = rundir.start(memory=1024)
    start_load(uroce, qps=500, depth=1, rate=20000)
    others = uroce.qps().keys()
    uroce.wait_flow(uroce.start_flow(FAR, op, fault=fault, timeout=LONG_ACK_TIMEOUT), "running")
    [troubled] = uroce.qps().keys() - others
    start_load(uroce, qps=499, depth=1, rate=20000)
    view = rundir.json("top --interval 0.3")
    assert [link["qps"] for link in view["links"]] == [1000, 1000]
    assert all(link["sent_pkts_per_s"] > 0 for link in view["links"]) and len(view["qps"]) == 20
    first, second, *_ = [qp for qp in view["qps"] if qp["ifname"] == "uroce0"] + [{"trouble": 0}]
    assert (first["qpn"], first["state"], first["cause"]) == (troubled, state, cause)
    assert second["trouble"] == 0
    lines = rundir.text("top --interval 0.3").splitlines()
    assert max(map(len, lines)) <= 80
    row = [line.split() for line in lines[5:] if line.startswith("uroce0")][0]
    assert row[:3] == ["uroce0", str(troubled), state] and cause in row


def test_port_rates_do_not_wait_for_the_lifespan(rundir):
    uroce = rundir.start(lcores=2)
    start_load(uroce, qps=2, depth=1, rate=20000)
    for device in ["uroce0", "uroce1"]:
        uroce.ask("/rdma/stats/lifespan", device, ms=10000)
    links = rundir.json("top --interval 0.5")["links"]
    assert [link["sent_pkts_per_s"] > 0 and link["rcvd_pkts_per_s"] > 0 for link in links] == [
        True, True]


def test_port_rates_add_up_all_lcores(rundir):
    class Rising(dict):
        """On the second reading, lcore 3 has sent, and lcore 5 has sent and received."""

        def get(self, request):
            if not request.startswith("/rdma/stats,x0,lcore="):
                return super().get(request)
            count = 10**9 * (fake.requests.count(request) - 1)
            return {"sent_pkts": count, "rcvd_pkts": count * request.endswith("5")}

    fake = rundir.fake()
    add_qps(fake, "x0", {})
    fake.replies["/rdma/info,x0"]["lcores"] = [3, 5]
    fake.replies = Rising(fake.replies)
    [link] = rundir.json("top --interval 0.01")["links"]
    assert link["sent_pkts_per_s"] == pytest.approx(2 * link["rcvd_pkts_per_s"])
    assert link["rcvd_pkts_per_s"] > 0


@pytest.mark.parametrize("order, qpns", [
    ("auto", [22, 21, 24, 25]), ("trouble", [22, 21, 23, 24]), ("bytes", [24, 25, 26, 23]),
    ("qpn", [21, 22, 23, 24])])
def test_each_sort_order_picks_its_qps(rundir, order, qpns):
    add_qps(rundir.fake(), "x0", {21: (1, 5), 22: (2, 9), 23: (3, 1), 24: (2**63, 0), 25: (8, 0),
                                  26: (7, 0)})
    view = rundir.json(f"top --interval 0.01 --qps 4 --sort {order}")
    assert [qp["qpn"] for qp in view["qps"]] == qpns


def test_long_names_and_large_numbers_fit_80_columns(rundir):
    for prefix in "ab":
        add_qps(rundir.fake(prefix * 40), "uroce0", {2**23: (2**64 - 1, 2**64 - 1)})
    text = rundir.text("top --interval 0.01")
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"aaa_uroce0 +8388608 .* 18\.4E .*local_ack_timeout_err", text)


def test_the_screen_follows_instances_keys_and_size(rundir):
    fake = rundir.fake()
    add_qps(fake, "x0", {777: (1, 5), 888: (9, 0)})
    with start_top(rundir) as top:
        top.expect(r"(?s)777.*local_ack_timeout_err.*888.*q:quit")
        top.type("b\f")
        top.expect(r"(?s)\x1b\[J.*888.*777")
        top.resize(132)
        top.expect("pid")
        fake.close()
        top.expect("Waiting")
        rundir.start("a", "--name", "later")
        top.expect("later1")
        top.type("q")
        assert top.process.wait(30) == 0 and top.has_original_modes()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was(rundir, how):
    add_qps(rundir.fake(), "x0", {})
    with start_top(rundir) as top:
        top.expect("q:quit")
        assert not top.has_original_modes()
        os.kill(top.process.pid, how)
        assert top.process.wait(30) == 0 and top.has_original_modes()
