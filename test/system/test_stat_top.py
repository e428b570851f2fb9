# SPDX-License-Identifier: BSD-3-Clause
"""uroce-stat top: one sample, and the full screen."""

import os
import pty
import re
import signal
import subprocess
import termios

import pytest

from .monitors import STAT
from .rig import PATIENT, start_load
from .stat_site import new_site
from .support import FAR
from .terminal import Terminal


@pytest.fixture
def site():
    with new_site() as made:
        yield made


class Top(Terminal):
    def __init__(self, site):
        self._master, self._slave = pty.openpty()
        termios.tcsetwinsize(self._slave, (24, 80))
        self._modes = termios.tcgetattr(self._slave)
        self._unread = ""
        self.process = subprocess.Popen(
            ["setsid", "--ctty", STAT, "top", "--interval", "0.1"], stdin=self._slave,
            stdout=self._slave, stderr=self._slave, env={**site.environment, "TERM": "vt100"})

    def resize(self, columns):
        termios.tcsetwinsize(self._slave, (24, columns))


def add_qps(fake, device, counts):
    """`counts` has, by QPN, the bytes sent and the timeouts."""
    fake.add_device(device, hw_counters={"sent_bytes": 0, "local_ack_timeout_err": 0})
    fake.replies[f"/rdma/qp/list,{device}"] = {"items": {
        qpn: {"state": "RTS", "sent_bytes": sent, "local_ack_timeout_err": timeouts}
        for qpn, (sent, timeouts) in counts.items()}}


@pytest.mark.parametrize("op, fault, state, cause", [
    ("send", "no_receive", "RTS", "rcvd_rnr_err"), ("write", "bad_key", "ERR", "remote_access")])
def test_one_command_finds_the_troubled_qp_among_1000(site, op, fault, state, cause):
    uroce = site.start(memory=1024)
    start_load(uroce, qps=500, depth=1, rate=20000)
    others = uroce.qps().keys()
    uroce.wait_flow(uroce.start_flow(FAR, op, fault=fault, timeout=PATIENT), "running")
    [troubled] = uroce.qps().keys() - others
    start_load(uroce, qps=499, depth=1, rate=20000)
    view = site.json("top --interval 0.3")
    assert [link["qps"] for link in view["links"]] == [1000, 1000]
    assert all(link["sent_pkts_per_s"] > 0 for link in view["links"]) and len(view["qps"]) == 20
    first, second, *_ = [qp for qp in view["qps"] if qp["ifname"] == "uroce0"] + [{"trouble": 0}]
    assert (first["qpn"], first["state"], first["cause"]) == (troubled, state, cause)
    assert second["trouble"] == 0
    lines = site.text("top --interval 0.3").splitlines()
    assert max(map(len, lines)) <= 80
    row = [line.split() for line in lines[5:] if line.startswith("uroce0")][0]
    assert row[:3] == ["uroce0", str(troubled), state] and cause in row


def test_port_rates_do_not_wait_for_the_lifespan(site):
    uroce = site.start(lcores=2)
    start_load(uroce, qps=2, depth=1, rate=20000)
    for device in ["uroce0", "uroce1"]:
        uroce.ask("/rdma/stats/lifespan", device, ms=10000)
    links = site.json("top --interval 0.5")["links"]
    assert [link["sent_pkts_per_s"] > 0 and link["rcvd_pkts_per_s"] > 0 for link in links] == [
        True, True]


def test_port_rates_add_up_all_lcores(site):
    class Rising(dict):
        """On the second reading, lcore 3 has sent, and lcore 5 has sent and received."""

        def get(self, request):
            if not request.startswith("/rdma/stats,x0,lcore="):
                return super().get(request)
            count = 10**9 * (fake.requests.count(request) - 1)
            return {"sent_pkts": count, "rcvd_pkts": count * request.endswith("5")}

    fake = site.fake()
    add_qps(fake, "x0", {})
    fake.replies["/rdma/info,x0"]["lcores"] = [3, 5]
    fake.replies = Rising(fake.replies)
    [link] = site.json("top --interval 0.01")["links"]
    assert link["sent_pkts_per_s"] == pytest.approx(2 * link["rcvd_pkts_per_s"])
    assert link["rcvd_pkts_per_s"] > 0


@pytest.mark.parametrize("order, qpns", [
    ("auto", [22, 21, 24, 25]), ("trouble", [22, 21, 23, 24]), ("bytes", [24, 25, 26, 23]),
    ("qpn", [21, 22, 23, 24])])
def test_orders(site, order, qpns):
    add_qps(site.fake(), "x0", {21: (1, 5), 22: (2, 9), 23: (3, 1), 24: (2**63, 0), 25: (8, 0),
                                26: (7, 0)})
    view = site.json(f"top --interval 0.01 --qps 4 --sort {order}")
    assert [qp["qpn"] for qp in view["qps"]] == qpns


def test_long_names_and_large_numbers_fit_80_columns(site):
    for prefix in "ab":
        add_qps(site.fake(prefix * 40), "uroce0", {2**23: (2**64 - 1, 2**64 - 1)})
    text = site.text("top --interval 0.01")
    assert max(map(len, text.splitlines())) <= 80
    assert re.search(r"aaa_uroce0 +8388608 .* 18\.4E .*local_ack_timeout_err", text)


def test_the_screen_follows_instances_keys_and_size(site):
    fake = site.fake()
    add_qps(fake, "x0", {777: (1, 5), 888: (9, 0)})
    with Top(site) as top:
        top.expect(r"(?s)777.*local_ack_timeout_err.*888.*q:quit")
        top.type("b\f")
        top.expect(r"(?s)\x1b\[J.*888.*777")
        top.resize(132)
        top.expect("pid")
        fake.close()
        top.expect("Waiting")
        site.start("a", "--name", "later")
        top.expect("later1")
        top.type("q")
        assert top.process.wait(30) == 0 and top.is_as_it_was()


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_the_terminal_as_it_was(site, how):
    add_qps(site.fake(), "x0", {})
    with Top(site) as top:
        top.expect("q:quit")
        assert not top.is_as_it_was()
        os.kill(top.process.pid, how)
        assert top.process.wait(30) == 0 and top.is_as_it_was()
