# SPDX-License-Identifier: BSD-3-Clause
"""uroce-stat export and sysfs, with instances and clients that behave badly."""

import os
import socket
import threading
from contextlib import ExitStack, suppress

import pytest

from harness import UROCE_STAT, eventually

from .monitors import assert_valid_metrics, exporting, free_address, get, running, samples, scrape
from .rundir import PagedReplies
from .support import FAR, frozen

X0 = '{device="x0",port="1",prefix="fake"}'
QP_LIST = "/rdma/qp/list,x0"


@pytest.fixture
def address(rundir):
    """The address of an exporter that starts before any instance."""
    free = free_address()
    with exporting(rundir.directory, free):
        yield free


def prefixes(address):
    return {series.split('"')[-2] for series in scrape(address) if "rdma_port_up" in series}


def counts_of(address):
    return {series: value for series, value in scrape(address).items()
            if "_total" in series or "errors" in series}


def hang(fake, groups):
    """Makes the requests for `groups` hang. Returns the Event that releases them."""
    release = threading.Event()
    fake.replies.update({f"/rdma/stats,x0,group={group}": release for group in groups})
    return release


def files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*") if path.is_file()}


def test_a_new_group_shows_by_itself_with_exact_values(rundir, address):
    rundir.fake().add_device("x0", hw_counters={"big": 2**64 - 1, "wait_ns": 2**64 - 1},
                             brandNew={"ipReasmOKs": 1, "ip_reasm_oks": 2})
    assert scrape(address) == {name + X0: value for name, value in {
        "rdma_start_time_seconds": "1.500",
        "rdma_port_up": "1",
        "rdma_impaired": "0",
        "rdma_big_total": "18446744073709551615",
        "rdma_wait_seconds_total": "18446744073.709551615",
        "rdma_brand_new_ip_reasm_oks_total": "1",
        "rdma_brand_new_ip_reasm_oks_2_total": "2",
    }.items()} | {'rdma_up{prefix="fake"}': "1"}


def test_odd_names_give_valid_metrics_and_no_series_twice(rundir, address):
    for prefix, suffix in [("p", ":1"), ("p:1", ""), ('"\\\n', ""), (os.fsdecode(b"\xff"), "")]:
        fake = rundir.fake(prefix, suffix)
        for device in ['x"0', 'x"0', "x\\0"]:
            fake.add_device(device, hw_counters={"x y": 1, "x-y": 2, "g_c": 3}, g={"c": 4})
    text = get(address, "/metrics")[1]
    assert len(samples(text)) == 4 * (1 + 2 * (3 + 4))
    assert_valid_metrics(text)


def test_descriptors_are_read_once_for_each_start(rundir, address):
    fake = rundir.fake()
    fake.add_device("x0", hw_counters={"a": 1}, other={"b": 2})
    scrape(address)
    fake.requests.clear()
    scrape(address)
    assert fake.requests == ["/rdma/list", "/rdma/info,x0", "/rdma/stats,x0,group=hw_counters",
                             "/rdma/stats,x0,group=other", "/rdma/qp/list,x0",
                             "/rdma/flow/list,from=0"]
    fake.add_device("x0", hw_counters={"new": 3})
    fake.replies["/rdma/info,x0"].update(started=9000, state="down", impaired=1)
    after = scrape(address)
    assert [after[f"rdma_{name}{X0}"] for name in ("new_total", "port_up", "impaired")] == [
        "3", "0", "1"]


def test_a_group_that_fails_or_hangs_spoils_only_itself(rundir, address):
    fake = rundir.fake()
    fake.add_device("x0", bad={"a": 1}, slow={"a": 2}, hw_counters={"a": 3})
    fake.replies["/rdma/stats,x0,group=bad"] = {"error": "no"}
    release = hang(fake, ["slow"])
    for _ in range(3):
        assert counts_of(address) == {"rdma_a_total" + X0: "3",
                                      'rdma_scrape_errors{prefix="fake"}': "2"}
    assert fake.requests.count("/rdma/stats,x0,group=slow") == 1
    fake.replies["/rdma/stats,x0,group=slow"] = {"a": 2}
    release.set()
    eventually(lambda: "rdma_slow_a_total" + X0 in scrape(address), "the slow group")


def test_several_groups_that_hang_spoil_only_themselves(rundir, address):
    fake = rundir.fake()
    slow = {f"slow{n}": {"a": n} for n in range(3)}
    fake.add_device("x0", **slow, hw_counters={"a": 3}, good={"a": 4})
    release = hang(fake, slow)
    for _ in range(2):
        assert counts_of(address) == {"rdma_a_total" + X0: "3", "rdma_good_a_total" + X0: "4",
                                      'rdma_scrape_errors{prefix="fake"}': "3"}
    fake.replies.update({f"/rdma/stats,x0,group={group}": slow[group] for group in slow})
    release.set()
    eventually(lambda: sum("slow" in series for series in scrape(address)) == 3, "the slow groups")


def test_groups_that_hang_take_six_client_slots_at_most(rundir, address):
    fake = rundir.fake()
    slow = {f"slow{n}": {"a": n} for n in range(12)}
    fake.add_device("x0", **slow, hw_counters={"a": 3})
    release = hang(fake, slow)
    for _ in range(2):
        assert counts_of(address) == {"rdma_a_total" + X0: "3",
                                      'rdma_scrape_errors{prefix="fake"}': "12"}
    assert sum(request.startswith("/rdma/stats,x0,group=slow") for request in fake.requests) == 6
    release.set()


def serve_qps(rundir, qps):
    fake = rundir.fake()
    fake.add_device("x0", hw_counters={"sent_bytes": 0, "rcvd_seq_err": 0})
    fake.replies = PagedReplies(fake.replies, qps, QP_LIST)
    return fake


def exported_bytes(address):
    return {int(series.split('"')[-2]): int(value) for series, value in scrape(address).items()
            if series.startswith("rdma_qp_sent_bytes_total")}


def qp_requests(fake):
    """The requests about QPs since the last call."""
    requests = [request for request in fake.requests if request.startswith("/rdma/qp/")]
    fake.requests.clear()
    return requests


def test_of_many_qps_few_are_exported_afresh_and_they_are_seldom_listed(rundir, address):
    qps = {qpn: {"sent_bytes": qpn, "rcvd_seq_err": int(qpn == 40)} for qpn in range(20000)}
    fake = serve_qps(rundir, qps)
    expected = {qpn: qpn for qpn in [40, *range(19969, 20000)]}
    assert exported_bytes(address) == expected
    qp_requests(fake)
    qps[40]["sent_bytes"] = expected[40] = 41
    assert exported_bytes(address) == expected
    assert qp_requests(fake) == [f"{QP_LIST},from=40", f"{QP_LIST},from=19969"]


def test_an_exported_qp_that_is_gone_gives_way_to_another_at_once(rundir, address):
    qps = {qpn: {"sent_bytes": qpn} for qpn in range(20000)}
    serve_qps(rundir, qps)
    assert set(exported_bytes(address)) == set(range(19968, 20000))
    del qps[19999]
    qps[7]["sent_bytes"] = 8
    assert set(exported_bytes(address)) == {7, *range(19968, 19999)}


def test_a_few_qps_cost_one_request_a_scrape(rundir, address):
    qps = {qpn: {"sent_bytes": 0} for qpn in range(16, 40)}
    fake = serve_qps(rundir, qps)
    for sent in range(5):
        qps[20]["sent_bytes"] = sent
        assert exported_bytes(address)[20] == sent
        assert len(qp_requests(fake)) == 1


def test_export_follows_instances_that_start_stop_and_end(rundir, address):
    first, second = rundir.start("a"), rundir.start("b")
    assert prefixes(address) == {"a", "b"}
    with frozen(first):
        assert prefixes(address) == {"b"}
        assert scrape(address)['rdma_scrape_errors{prefix="a"}'] == "1"
    eventually(lambda: prefixes(address) == {"a", "b"}, "the instance to be back")
    second.kill()
    assert prefixes(address) == {"a"}
    rundir.start("b").run_flow(FAR, "write", count=5)
    written = 'rdma_rx_write_requests_total{device="uroce1",port="1",prefix="b"}'
    eventually(lambda: scrape(address)[written] == "5", "the new instance's values")


def test_an_idle_exporter_holds_no_client_slot(rundir, address):
    uroce = rundir.start()
    assert prefixes(address) == {"a"}
    for _ in range(8):
        uroce.connect()

    def takes_the_tenth_client():
        with suppress(ValueError):
            return uroce.connect()

    eventually(takes_the_tenth_client, "the slot to be free")


def test_stalled_clients_lock_nobody_out(rundir, address):
    rundir.fake().add_device("x0")
    host, port = address.split(":")
    with ExitStack() as stack:
        stalled = [stack.enter_context(socket.create_connection((host, port), 10))
                   for _ in range(200)]
        stalled[-1].send(b"GET /metr")
        assert prefixes(address) == {"fake"}
        assert stalled[0].recv(1) == b""
    assert get(address, "/junk")[0] == 404
    assert "in use" in rundir.refusal("export --listen", address)


def test_sysfs_keeps_to_its_own_files(rundir, tmp_path):
    devices = tmp_path / "class" / "infiniband"
    for mine in ["notes", "class/infiniband/mlx5_0/fw_ver", "class/infiniband/taken0/fw_ver"]:
        (tmp_path / mine).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / mine).write_text("mine")
    before = files(tmp_path)
    fake = rundir.fake()
    for device in ["../../up", "..", "taken0"]:
        fake.add_device(device, **{"hw_counters": {"../../../../../x": 1, "..": 2, "a": 2**64 - 1},
                                   "../../../..": {"y": 3}, "state": {"z": 4}})
    assert "taken0: left out" in rundir.refusal("sysfs --once", tmp_path)
    assert sorted(os.listdir(devices)) == ["_.", "_._.._up", "mlx5_0", "taken0"]
    assert {name.split("/")[2] for name in files(tmp_path) - before} == {"_.", "_._.._up"}
    assert files(devices / "_." / "ports" / "1") == {
        "state", "phys_state", "rate", "link_layer", "hw_counters/a"}
    assert (devices / "_./ports/1/hw_counters/a").read_text() == f"{2**64 - 1}\n"
    fake.close()
    assert "no uroce" in rundir.refusal("sysfs --once", tmp_path)
    assert files(tmp_path) == before
    assert {(tmp_path / name).read_text() for name in before} == {"mine"}


def test_sysfs_is_readable_by_all_whatever_the_umask(rundir, tmp_path):
    rundir.start()
    rundir.text("sysfs --once", tmp_path / "new" / "sys", umask=0o77)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o755, 0o644}


def test_sysfs_follows_counters_and_instances(rundir, tmp_path):
    devices = tmp_path / "class" / "infiniband"
    counter = devices / "uroce0/ports/1/hw_counters/cc_rx_ce_pkts"
    with running(UROCE_STAT, "sysfs", tmp_path, "--interval", 0.05, runtime=rundir.directory):
        rundir.start("a")
        rundir.text("set link uroce0/1 optional-counters cc_rx_ce_pkts")
        eventually(counter.exists, "the counter")
        assert "another uroce-stat" in rundir.refusal("sysfs", tmp_path)
        rundir.text("unset link uroce0/1 optional-counters")
        eventually(lambda: not counter.exists(), "the counter to go")
        second = rundir.start("b")
        eventually(lambda: sorted(os.listdir(devices)) == [
            "a_uroce0", "a_uroce1", "b_uroce0", "b_uroce1"], "both instances")
        second.kill()
        eventually(lambda: sorted(os.listdir(devices)) == ["uroce0", "uroce1"], "one instance")
        (tmp_path / "class").rename(tmp_path / "moved")
        eventually((devices / "uroce1" / "board_id").exists, "the tree to be back")
