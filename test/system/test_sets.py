# SPDX-License-Identifier: BSD-3-Clause
"""Counter sets hold exactly what their QPs did while bound, and take nothing from the port."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually

from .support import (FAR, LONG_ACK_TIMEOUT, assert_done, rerun_flow, start_load, traffic,
                      wait_until_freed)
from .test_counters import read_flat_out

WRITE_BYTES, ACK_BYTES = 124, 48


@pytest.fixture
def polled(start):
    """A pair under load, while a reader of each device checks that no counter falls."""
    uroce, finished = start("--pair", lcores=2), threading.Event()
    start_load(uroce, qps=2, rate=100_000)
    with ThreadPoolExecutor(2) as pool:
        readers = []
        for device in ("uroce0", "uroce1"):
            uroce.ask("/rdma/stats/lifespan", device, ms=0)
            readers.append(pool.submit(read_flat_out, uroce.connect(), device, finished))
        yield uroce
        finished.set()
    assert all(reader.result() > 1 for reader in readers)


def add_qp(uroce, **keys):
    """Adds a flow of one QP. Returns the flow and the QPN."""
    before = uroce.qps().keys()
    flow = uroce.add_flow(FAR, "write", timeout=LONG_ACK_TIMEOUT, **keys)
    uroce.wait_flow(flow, "ready")
    [qpn] = uroce.qps().keys() - before
    return flow, qpn


def bind(uroce, qpn, **keys):
    return uroce.ask("/rdma/set/bind", "uroce0", qpn=qpn, **keys)["set"]


def unbind(uroce, qpn):
    return uroce.ask("/rdma/set/unbind", "uroce0", qpn=qpn)["set"]


def values(uroce, number, device="uroce0"):
    return uroce.ask("/rdma/set/stats", device, set=number)


def sets(uroce):
    listed = uroce.items("/rdma/set/list", "uroce0")
    return {int(number): (entry["mode"], entry["qps"]) for number, entry in listed.items()}


def writes(count):
    """The traffic() of `count` writes, each with its own ACK."""
    return [count, count, count * WRITE_BYTES, count * ACK_BYTES]


def test_a_set_has_what_its_qps_did_while_bound_even_after_they_are_gone(polled):
    lasting, lasting_qpn = add_qp(polled, count=7, depth=1, lcore=0)
    rerun_flow(polled, lasting, 7)
    shared = bind(polled, lasting_qpn)
    assert not any(values(polled, shared).values())
    for rounds in range(1, 6):
        flow, qpn = add_qp(polled, count=10, depth=1, lcore=rounds % 2)
        rerun_flow(polled, flow, 10)
        own = bind(polled, qpn)
        rerun_flow(polled, flow, 10)
        assert sets(polled) == {shared: ("manual", 1), own: ("manual", 1)}
        assert unbind(polled, qpn) == own
        rerun_flow(polled, flow, 10)
        assert bind(polled, qpn, set=shared) == polled.qps()[qpn]["set"] == shared
        rerun_flow(polled, flow, 10)
        rerun_flow(polled, lasting, 7)
        polled.ask("/rdma/flow/del", flow)
        eventually(lambda: sets(polled) == {shared: ("manual", 1)}, "the QP to leave its set")
        assert traffic(values(polled, own)) == writes(10)
        assert traffic(values(polled, shared)) == writes(17 * rounds)


@pytest.mark.threads
def test_a_qp_is_bound_and_unbound_while_it_sends(polled):
    flow, qpn = add_qp(polled)
    polled.ask("/rdma/flow/start", flow)

    def sent():
        return polled.ask("/rdma/qp/info", "uroce0", qpn=qpn)["sent_pkts"]

    final_values = {}
    for _ in range(10):
        before_bind, number, after_bind = sent(), bind(polled, qpn), sent()
        eventually(lambda: sent() > after_bind, "the QP to send")
        before_unbind, _, after_unbind = sent(), unbind(polled, qpn), sent()
        final_values[number] = counted = values(polled, number)
        assert before_unbind - after_bind <= counted["sent_pkts"] <= after_unbind - before_bind
        assert counted["sent_bytes"] == WRITE_BYTES * counted["sent_pkts"]
        assert counted["rcvd_bytes"] == ACK_BYTES * counted["rcvd_pkts"]
    assert len(final_values) == 10
    assert {number: values(polled, number) for number in final_values} == final_values


@pytest.mark.parametrize("mode", ["type", "pid", "type+pid"])
def test_automatic_mode_takes_old_and_new_qps_but_none_bound_by_hand(pair, mode):
    (old, _), (chosen, chosen_qpn) = (add_qp(pair, count=10, depth=1, lcore=n) for n in (0, 1))
    rerun_flow(pair, old, 10)
    manual = bind(pair, chosen_qpn)
    assert pair.ask("/rdma/set/mode", "uroce0", auto=mode) == {"auto": mode}
    [automatic] = sets(pair).keys() - {manual}
    new, _ = add_qp(pair, count=10, depth=1, lcore=1)
    assert sets(pair) == {manual: ("manual", 1), automatic: ("auto", 2)}
    for flow in (old, new, chosen):
        rerun_flow(pair, flow, 10)
    pair.ask("/rdma/set/mode", "uroce0", auto="off")
    assert sets(pair) == {manual: ("manual", 1)}
    rerun_flow(pair, old, 10)
    assert traffic(values(pair, automatic)) == writes(20)
    assert traffic(values(pair, manual)) == writes(10)


@pytest.mark.threads
def test_an_automatic_set_has_all_of_the_qps_that_came_and_went(polled):
    polled.ask("/rdma/set/mode", "uroce1", auto="type")
    [number] = polled.items("/rdma/set/list", "uroce1")
    for _ in range(10):
        assert_done(polled.run_flow(FAR, "read", qps=50, count=500, timeout=LONG_ACK_TIMEOUT), 500)
    polled.ask("/rdma/flow/del", "all")
    wait_until_freed(polled, "uroce1")
    assert values(polled, number, "uroce1")["rx_read_requests"] == 5000
    assert polled.stats("uroce1")["rx_read_requests"] == 5000
