# SPDX-License-Identifier: BSD-3-Clause
"""A peer that was killed holds up no other flow, and its QPs stop counting against --listen-qps."""

import pytest

from harness import af_packet, eventually

from .support import FAR, LONG_ACK_TIMEOUT, NEAR, assert_done, wait_for_messages

THIRD = "192.0.2.3"


@pytest.fixture
def start_on_switch(namespace, start):
    """Starts a uroce with the given address, on a bridge that joins all such processes."""
    namespace.ip("link add switch up type bridge mcast_snooping 0")

    def start_one(address, *options):
        host = address.rpartition(".")[2]
        namespace.veth(f"host{host}", f"port{host}")
        namespace.ip(f"link set port{host} master switch")
        return start("--addr", f"{address}/24", *options, enter=namespace.enter,
                     vdevs=[af_packet(f"host{host}")])

    return start_one


def test_1024_qps_to_a_dead_peer_fail_while_a_flow_to_a_live_one_runs(start_on_switch):
    victim = start_on_switch(FAR, "--listen")
    start_on_switch(THIRD, "--listen")
    near = start_on_switch(NEAR)
    dead_flow = near.start_flow(FAR, "write", qps=1024)
    live = near.start_flow(THIRD, "write", depth=1, timeout=LONG_ACK_TIMEOUT)
    wait_for_messages(near, dead_flow)
    wait_for_messages(near, live)
    victim.kill()

    # dead_flow takes seconds to run out of retries, and the live flow must not wait for that.
    eventually(lambda: near.stats()["local_ack_timeout_err"], "the first timeout")
    before = near.flow(live)["messages"]
    eventually(lambda: near.flow(live)["messages"] > before + 100, "the live flow to go on")
    assert near.stats()["retry_exceeded_err"] == 0
    report = near.wait_flow(dead_flow)
    assert report["state"] == "failed" and FAR in report["reason"] and "answer" in report["reason"]
    assert (near.flow(live)["state"], near.flow(live)["errors"]) == ("running", 0)


def connect_8_qps(uroce):
    report = uroce.wait_flow(uroce.start_flow(FAR, "write", qps=8, count=10))
    assert_done(report, 10)


def test_a_refusal_frees_the_qps_of_a_dead_peer_but_not_of_a_live_peer(start_on_switch):
    far = start_on_switch(FAR, "--listen", "--listen-qps", 10)
    victim, near = start_on_switch(THIRD), start_on_switch(NEAR)
    connect_8_qps(victim)
    idle = near.add_flow(FAR, "write", qps=2, count=10)
    near.wait_flow(idle, "ready")
    assert "--listen-qps" in victim.run_flow(FAR, "write", count=1)["reason"]
    victim.kill()
    assert "--listen-qps" in near.run_flow(FAR, "write", count=1)["reason"]
    eventually(lambda: len(far.qps()) <= 2, "the dead peer's QPs to go")
    connect_8_qps(near)
    near.ask("/rdma/flow/start", idle)
    assert_done(near.wait_flow(idle), 10)


def test_a_dead_peers_qps_are_freed_when_its_address_connects_anew(start_near, start_far):
    far, victim = start_far("--listen", "--listen-qps", 8), start_near()
    connect_8_qps(victim)
    victim.kill()
    connect_8_qps(start_near())
    assert len(far.qps()) == 8
