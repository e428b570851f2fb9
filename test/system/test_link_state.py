# SPDX-License-Identifier: BSD-3-Clause
"""The command that sets a link down and up."""

from harness import eventually

from .support import FAR, assert_done, deltas, replies, run, wait_for_messages, wait_for_more


def test_nothing_passes_while_a_link_is_down_and_a_flow_survives(pair):
    flow = pair.start_flow(FAR, "write", size=5000, qps=2, verify=1, rate=5000)
    wait_for_messages(pair, flow)
    assert pair.ask("/rdma/link", "uroce1", state="down") == {"state": "down"}
    assert pair.ask("/rdma/info", "uroce1")["state"] == "down"
    before = pair.stats("uroce1")
    wait_for_more(pair, "drop_link_down", "uroce1")
    assert deltas(before, pair.stats("uroce1")).keys() == {"drop_link_down"}

    messages = pair.flow(flow)["messages"]
    assert pair.ask("/rdma/link", "uroce1", state="up") == {"state": "up"}
    eventually(lambda: pair.flow(flow)["messages"] > messages, "the flow to go on")
    pair.ask("/rdma/flow/stop", flow)
    report = pair.wait_flow(flow)
    assert_done(report, report["messages"])
    near, far = pair.stats(), pair.stats("uroce1")
    assert (near["link_downed"], far["link_downed"]) == (0, 1)
    assert near["sent_pkts"] == far["rcvd_pkts"] + far["drop_link_down"]


def test_a_flow_fails_if_its_own_link_stays_down():
    result = run("--pair", "--json", "-i", stdin=f"""
        flow add uroce0 to {FAR} op write count 1 timeout 8 retry 1
        start
        wait
        set link uroce0 down
        start
        wait
        show flows
        sleep 0.02
        show stats uroce0""")
    _, _, down, _, *_, flows, counters = replies(result)
    assert down == {"state": "down"}
    assert flows["items"]["1"]["state"] == "failed"
    assert counters["retry_exceeded_err"] == 1
    assert counters["send_err"] >= 2
