# SPDX-License-Identifier: BSD-3-Clause
"""The exporter's histograms, flows and lcores, and what it says of dead instances."""

import re
import time
from contextlib import ExitStack

import pytest

from harness import LocalDevice, eventually
from harness.process import SNAPSHOT_LIFESPAN

from .monitors import assert_valid_metrics, exporting, free_address, get, scrape
from .rundir import PagedReplies
from .support import FAR, LONG_ACK_TIMEOUT, add_ready_flow, assert_done, frozen, start_load

A0 = 'device="uroce0",port="1",prefix="a"'
FLOW_LIST = "/rdma/flow/list"


@pytest.fixture
def export(rundir):
    """Starts an exporter with the given options, and returns its address."""
    with ExitStack() as stack:
        def start(*options):
            address = free_address()
            stack.enter_context(exporting(rundir.directory, address, *options))
            return address

        yield start


def by_label(values, metric, label, within=""):
    """The values of the series of `metric` that contain `within`, by one of their labels."""
    return {re.search(rf'\b{label}="(.*?)"', series)[1]: float(value)
            for series, value in values.items()
            if series.startswith(metric + "{") and within in series}


def types(address):
    return dict(re.findall(r"(?m)^# TYPE (\w+) (\w+)$", get(address, "/metrics")[1]))


def test_histograms_are_cumulative_and_in_base_units(rundir, export):
    uroce = rundir.start("a", "--optional-counters", "latency_*,msg_size_*")
    sizes = [64, 65, 4096, 4096, 2**20, 2**20 + 1]
    for size in sizes:
        assert_done(uroce.run_flow(FAR, "write", size=size, count=1, timeout=LONG_ACK_TIMEOUT), 1)
    counters, address = uroce.stats(), export()
    values = scrape(address)
    bounds = [*(64 * 4**n for n in range(8)), float("inf")]
    buckets = by_label(values, "rdma_msg_size_bytes_bucket", "le", A0)
    assert [(float(le), count) for le, count in buckets.items()] == [
        (bound, sum(size <= bound for size in sizes)) for bound in bounds]
    assert values[f"rdma_msg_size_bytes_sum{{{A0}}}"] == str(sum(sizes))
    assert values[f"rdma_msg_size_bytes_count{{{A0}}}"] == "6"

    buckets = by_label(values, "rdma_latency_seconds_bucket", "le", A0)
    assert buckets.pop("+Inf") == int(values[f"rdma_latency_seconds_count{{{A0}}}"]) == 6
    assert [(float(le), count) for le, count in buckets.items()] == [
        (4**n / 1e6, sum(counters[f"latency_to_{4**below}us"] for below in range(n + 1)))
        for n in range(8)]
    seconds = float(values[f"rdma_latency_seconds_sum{{{A0}}}"])
    assert seconds == counters["latency_sum_ns"] / 1e9 > 0

    assert values[f"rdma_msg_size_to_4k_total{{{A0}}}"] == "2"
    found = types(address)
    assert found["rdma_latency_seconds"] == found["rdma_msg_size_bytes"] == "histogram"
    assert_valid_metrics(get(address, "/metrics")[1])


def test_a_histogram_needs_all_its_buckets_but_not_its_sum(rundir, export):
    uroce, address = rundir.start(), export()

    def parts_after(switch, names):
        uroce.ask(f"/rdma/stats/{switch}", "uroce0", names)
        text = get(address, "/metrics")[1]
        assert_valid_metrics(text)
        return set(re.findall(r"(?m)^rdma_(?:latency_seconds|msg_size_bytes)_(\w+){", text))

    assert parts_after("enable", "latency_to_*,msg_size_sum") == set()
    assert parts_after("enable", "latency_over_*") == {"bucket", "count"}
    assert parts_after("enable", "latency_sum_ns") == {"bucket", "count", "sum"}
    assert parts_after("disable", "latency_to_64us") == set()


def test_each_counter_has_the_type_of_its_descriptor(rundir, export):
    uroce = rundir.start("a", "--optional-counters", "all")
    kinds = [item["kind"] for group in uroce.ask("/rdma/info", "uroce0")["groups"]
             for item in uroce.items("/rdma/stats/desc", "uroce0", group=group).values()]
    found = types(export())
    own_gauges = {"up", "port_up", "impaired", "start_time_seconds", "flows", "qp_info"}
    gauges = {name for name, kind in found.items()
              if kind == "gauge" and name.removeprefix("rdma_") not in own_gauges}
    assert len(gauges) == kinds.count("gauge")
    assert {"rdma_bottleneck_queue_bytes", "rdma_iw_stats_tcp_curr_estab"} <= gauges
    assert all(name.endswith("_total") == (kind == "counter") for name, kind in found.items())


def test_a_flow_has_the_values_of_its_report(rundir, export):
    uroce, address = rundir.start(), export()
    flow = add_ready_flow(uroce, "send", type="ud", size=100, count=200, rate=5000)
    labels = f'{A0},flow="{flow}"'

    def exported():
        return {series.partition("{")[0].removeprefix("rdma_flow_"): float(value)
                for series, value in scrape(address).items() if labels in series}

    assert [name for name in exported() if name.startswith("lat_")] == []
    uroce.ask("/rdma/impair", "uroce0", loss=30, seed=1)
    uroce.ask("/rdma/flow/start", flow)
    report = uroce.wait_flow(flow)
    assert 0 < report["lost"] < 200
    assert exported() == {
        "info": 1, "active": 0, "messages_total": 200, "bytes_total": 20000, "errors_total": 0,
        "verify_errors_total": 0, "received_total": 200 - report["lost"],
        "lost": report["lost"], "elapsed_seconds": report["elapsed_ns"] / 1e9,
        **{f"lat_{name}_seconds": report[f"lat_{name}_ns"] / 1e9
           for name in ("p50", "p90", "p99", "p999", "max")}}
    assert f'rdma_flow_info{{{labels},op="send",type="ud",to="{FAR}",state="{report["state"]}"}}' \
        in scrape(address)
    assert_valid_metrics(get(address, "/metrics")[1])
    uroce.ask("/rdma/flow/del", flow)
    eventually(lambda: not exported(), "the flow's series to go")


def test_active_flows_come_first_and_then_failed_ones(rundir, export):
    uroce = rundir.start()
    running = start_load(uroce, rate=10)
    failed = uroce.start_flow(FAR, "write", fault="bad_key")
    assert uroce.wait_flow(failed)["state"] == "failed"
    ready = [add_ready_flow(uroce, "write") for _ in range(2)]
    for most in range(4):
        values = scrape(export("--flows", most))
        assert list(map(int, by_label(values, "rdma_flow_info", "flow"))) == [
            running, failed, ready[1]][:most]
        assert by_label(values, "rdma_flows", "state") == (
            {"connecting": 0, "ready": 2, "running": 1, "done": 0, "failed": 1} if most else {})


def test_of_many_flows_few_are_exported_afresh_and_they_are_seldom_listed(rundir, export):
    flows = {number: {"device": "x0", "state": "done", "active": 0, "messages": 1}
             for number in range(1, 20000)}
    flows[7].update(state="running", active=1)
    fake = rundir.fake()
    fake.add_device("x0", hw_counters={"a": 1})
    fake.replies = PagedReplies(fake.replies, flows, FLOW_LIST)
    address = export()
    fake.requests.clear()
    flows[7]["messages"] = 2
    values = scrape(address)
    assert by_label(values, "rdma_flow_messages_total", "flow") == {
        "7": 2, **{str(number): 1 for number in range(19969, 20000)}}
    assert by_label(values, "rdma_flows", "state")["done"] == 19998
    assert [request for request in fake.requests if request.startswith(FLOW_LIST)] == [
        f"{FLOW_LIST},from=7", f"{FLOW_LIST},from=19969"]
    del flows[7]
    assert "19968" in by_label(scrape(address), "rdma_flow_messages_total", "flow")


def test_a_failed_list_of_flows_is_an_error_but_a_missing_command_is_none(rundir, export):
    fake = rundir.fake()
    fake.add_device("x0", hw_counters={"a": 1})
    address = export()
    assert by_label(scrape(address), "rdma_scrape_errors", "prefix") == {}
    fake.replies[f"{FLOW_LIST},from=0"] = {"error": "out of memory"}
    assert by_label(scrape(address), "rdma_scrape_errors", "prefix") == {"fake": 1}


@pytest.mark.parametrize("lcores", [1, 3])
def test_each_lcore_has_its_own_cycles(rundir, export, lcores):
    uroce, address = rundir.start(lcores=lcores), export()
    assert_done(uroce.run_flow(FAR, "write", count=1000, lcore=lcores - 1), 1000)

    def read():
        return [uroce.stats(group="poll", lcore=lcore) for lcore in range(lcores)]

    before = read()
    time.sleep(SNAPSHOT_LIFESPAN)
    values = scrape(address)
    after = read()
    for name in ("busy_cycles", "idle_cycles"):
        exported = by_label(values, f"rdma_lcore_{name}_total", "lcore", A0)
        assert len(exported) == lcores
        for lcore in range(lcores):
            assert before[lcore][name] <= exported[str(lcore)] <= after[lcore][name]


def liveness(address):
    values = scrape(address)
    return by_label(values, "rdma_up", "prefix"), by_label(values, "rdma_port_up", "prefix")


def test_a_stopped_or_killed_instance_is_not_up(rundir, export):
    uroce, address = rundir.start(), export()
    assert liveness(address) == ({"a": 1}, {"a": 1})
    with frozen(uroce):
        assert liveness(address) == ({"a": 0}, {})
    eventually(lambda: liveness(address) == ({"a": 1}, {"a": 1}), "the instance to be back")
    uroce.kill()
    assert liveness(address) == ({}, {})


@pytest.mark.parametrize("prefix, options", [("local", []), ("127.0.0.2", ["--net=127.0.0.2"])])
def test_a_shared_device_is_up_only_while_it_has_a_process(namespace, monkeypatch, prefix, options):
    address = free_address()
    with LocalDevice(namespace.enter, options=options) as device:
        monkeypatch.setenv("UROCE_RUNTIME_DIR", str(device.directory))
        with exporting(device.directory, address):
            with device.scope():
                device.serve("rping", "-s")
                assert liveness(address) == ({prefix: 1}, {prefix: 1})
                assert by_label(scrape(address), "rdma_processes", "prefix") == {prefix: 1}
            assert liveness(address) == ({prefix: 0}, {})
            values = scrape(address)
    assert by_label(values, "rdma_processes", "prefix") == {prefix: 0}
    assert prefix in by_label(values, "rdma_sent_pkts_total", "prefix")
    assert by_label(values, "rdma_scrape_errors", "prefix") == {}


def test_a_shared_port_is_up_without_programs(rundir, export, tmp_path, monkeypatch):
    monkeypatch.setenv("UROCE_RUNTIME_DIR", str(tmp_path))
    rundir.start("a", "--share")
    assert liveness(export()) == ({"a": 1}, {"a": 1})
