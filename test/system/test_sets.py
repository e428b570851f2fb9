# SPDX-License-Identifier: BSD-3-Clause
"""Counter sets hold exactly what their QPs did while bound, and take nothing from the port."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import eventually

from .rig import PATIENT, start_load
from .support import FAR, assert_done, traffic, wait_until_freed
from .test_counters import read_flat_out

WRITE_BYTES, ACK_BYTES = 124, 48


@pytest.fixture
def watched(start):
    """A pair under load. Meanwhile, readers of both devices check that no value falls."""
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
    """A flow of one QP, and that QP's number."""
    before = uroce.qps().keys()
    flow = uroce.add_flow(FAR, "write", timeout=PATIENT, **keys)
    uroce.wait_flow(flow, "ready")
    [qpn] = uroce.qps().keys() - before
    return flow, qpn


def run_again(uroce, flow, count):
    uroce.ask("/rdma/flow/start", flow)
    assert_done(uroce.wait_flow(flow), count)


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
    """The traffic of so many writes, each acknowledged alone."""
    return [count, count, count * WRITE_BYTES, count * ACK_BYTES]


def test_a_set_has_what_its_qps_did_while_bound_even_after_they_are_gone(watched):
    keeper, keeper_qpn = add_qp(watched, count=7, depth=1, lcore=0)
    run_again(watched, keeper, 7)
    shared = bind(watched, keeper_qpn)
    assert not any(values(watched, shared).values())
    for rounds in range(1, 6):
        flow, qpn = add_qp(watched, count=10, depth=1, lcore=rounds % 2)
        run_again(watched, flow, 10)
        own = bind(watched, qpn)
        run_again(watched, flow, 10)
        assert sets(watched) == {shared: ("manual", 1), own: ("manual", 1)}
        assert unbind(watched, qpn) == own
        run_again(watched, flow, 10)
        assert bind(watched, qpn, set=shared) == watched.qps()[qpn]["set"] == shared
        run_again(watched, flow, 10)
        run_again(watched, keeper, 7)
        watched.ask("/rdma/flow/del", flow)
        eventually(lambda: sets(watched) == {shared: ("manual", 1)}, "the QP to leave its set")
        assert traffic(values(watched, own)) == writes(10)
        assert traffic(values(watched, shared)) == writes(17 * rounds)


@pytest.mark.threads
def test_a_qp_is_bound_and_unbound_in_full_flight(watched):
    flow, qpn = add_qp(watched)
    watched.ask("/rdma/flow/start", flow)

    def sent():
        return watched.ask("/rdma/qp/info", "uroce0", qpn=qpn)["sent_pkts"]

    held = {}
    for _ in range(10):
        before_bind, number, after_bind = sent(), bind(watched, qpn), sent()
        eventually(lambda: sent() > after_bind, "the QP to send")
        before_unbind, _, after_unbind = sent(), unbind(watched, qpn), sent()
        held[number] = counted = values(watched, number)
        assert before_unbind - after_bind <= counted["sent_pkts"] <= after_unbind - before_bind
        assert counted["sent_bytes"] == WRITE_BYTES * counted["sent_pkts"]
        assert counted["rcvd_bytes"] == ACK_BYTES * counted["rcvd_pkts"]
    assert len(held) == 10
    assert {number: values(watched, number) for number in held} == held


@pytest.mark.parametrize("mode", ["type", "pid", "type+pid"])
def test_automatic_mode_takes_old_and_new_qps_but_none_bound_by_hand(pair, mode):
    (old, _), (chosen, chosen_qpn) = (add_qp(pair, count=10, depth=1, lcore=n) for n in (0, 1))
    run_again(pair, old, 10)
    manual = bind(pair, chosen_qpn)
    assert pair.ask("/rdma/set/mode", "uroce0", auto=mode) == {"auto": mode}
    [automatic] = sets(pair).keys() - {manual}
    new, _ = add_qp(pair, count=10, depth=1, lcore=1)
    assert sets(pair) == {manual: ("manual", 1), automatic: ("auto", 2)}
    for flow in (old, new, chosen):
        run_again(pair, flow, 10)
    pair.ask("/rdma/set/mode", "uroce0", auto="off")
    assert sets(pair) == {manual: ("manual", 1)}
    run_again(pair, old, 10)
    assert traffic(values(pair, automatic)) == writes(20)
    assert traffic(values(pair, manual)) == writes(10)


@pytest.mark.threads
def test_an_automatic_set_has_all_of_the_qps_that_came_and_went(watched):
    watched.ask("/rdma/set/mode", "uroce1", auto="type")
    [number] = watched.items("/rdma/set/list", "uroce1")
    for _ in range(10):
        assert_done(watched.run_flow(FAR, "read", qps=50, count=500, timeout=PATIENT), 500)
    watched.ask("/rdma/flow/del", "all")
    wait_until_freed(watched, "uroce1")
    assert values(watched, number, "uroce1")["rx_read_requests"] == 5000
    assert watched.stats("uroce1")["rx_read_requests"] == 5000
