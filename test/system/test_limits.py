# SPDX-License-Identifier: BSD-3-Clause
"""The limits of doc/limits.md that a flow can meet: each is reached, and one more is refused."""

import pytest

from harness import CommandError, eventually

from .console import Console
from .support import FAR, LONG_ACK_TIMEOUT, NEAR, assert_done, rigged, wait_until_freed

QPS_OF_AN_LCORE = 32751
ONE_TOO_MANY = {
    "op write size 2147483649": "2G",
    "op write depth 16385": "16K",
    "op read depth 1025": "1024",
    "op write qps 65536": "65535",
    "op write buffer 1024G": "half of this machine's memory",
}


def test_the_console_names_the_limit(start, tmp_path):
    console = Console(start, tmp_path / "pipe", "--json")
    for words, limit in ONE_TOO_MANY.items():
        assert limit in console.reply(f"flow add uroce0 to {FAR} {words}")["error"]
    assert console.reply("show flows") == {"items": {}}


@pytest.mark.parametrize("op, depth", [("send", 16384), ("read", 1024)])
def test_the_deepest_flow_runs(pair, op, depth):
    report = pair.run_flow(FAR, op, depth=depth, count=2 * depth, timeout=LONG_ACK_TIMEOUT)
    assert_done(report, 2 * depth)


@pytest.mark.full
def test_the_longest_message_arrives(pair):
    """The two buffers take 4 GiB."""
    flow = pair.start_flow(FAR, "write", size="2G", count=1, verify=1, timeout=LONG_ACK_TIMEOUT)
    assert_done(pair.wait_flow(flow, timeout=300), 1)


def test_an_lcore_has_all_its_qps_and_refuses_another(start):
    uroce = start("--pair")
    most = uroce.start_flow(FAR, "write", qps=QPS_OF_AN_LCORE, depth=1, count=QPS_OF_AN_LCORE)
    assert_done(uroce.wait_flow(most), QPS_OF_AN_LCORE)
    assert "too many QPs on one lcore" in uroce.run_flow(FAR, "write", count=1)["reason"]
    assert uroce.stats()["limit_refusals"] == 1
    uroce.ask("/rdma/flow/del", most)
    wait_until_freed(uroce, "uroce1")
    assert_done(uroce.run_flow(FAR, "write", count=1), 1)


@pytest.mark.parametrize("what", ["regions", "neighbours", "connections"])
def test_a_flow_names_the_table_that_is_full(start, what):
    uroce = start("--addr", f"{NEAR}/24", vdevs=["net_null0,no-rx=1"], enter=rigged(RIG_TAKE=what))
    before = uroce.stats()["limit_refusals"]
    try:
        reason = uroce.run_flow(FAR, "write", count=1)["reason"]
    except CommandError as error:
        reason = str(error)
    assert "too many" in reason and what[:-1] in reason
    assert uroce.stats()["limit_refusals"] == before + 1
    uroce.kill()


def test_each_qp_can_be_a_flow_of_its_own(start, full):
    uroce, count = start("--pair"), QPS_OF_AN_LCORE if full else 1000
    for _ in range(count):
        uroce.add_flow(FAR, "send", count=1, depth=1, buffer=64)
    uroce.ask("/rdma/flow/start", "all")
    eventually(lambda: [flow["state"] for flow in uroce.items("/rdma/flow/list").values()]
               == ["done"] * count, "every flow to be done", 120)
    assert uroce.ask("/rdma/flow/del", "all") == {"flows": count}
    wait_until_freed(uroce, "uroce1")
