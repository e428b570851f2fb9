# SPDX-License-Identifier: BSD-3-Clause
"""The files in config/ work with Debian's Prometheus, node exporter and systemd."""

import json
import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import PROGRAM, SOURCE, Uroce, af_packet, eventually

from .monitors import (STAT, Prometheus, debian_program, exporting, free_address, get, running,
                       samples)
from .paging import need_paging
from .rig import PATIENT, frozen, send_frames, start_load
from .support import (FAR, NEAR, assert_done, assert_ends_agree, on_veth, wait_for_messages)
from .test_frames import BAD_FRAMES

CONFIG = SOURCE / "config"
SPEED_UP = 120


def check(*command, **settings):
    """It succeeds, and has nothing to remark."""
    result = subprocess.run(command, capture_output=True, text=True, timeout=60, **settings)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return result.stdout


def faster(text):
    """Scales every duration, and changes nothing else."""
    unit_ms = {"s": 1000, "m": 60_000}
    return re.sub(r"\b(\d+)([sm])\b",
                  lambda found: f"{int(found[1]) * unit_ms[found[2]] // SPEED_UP}ms", text)


class Site:
    """Two instances, one exporter and Prometheus. `far` is on a wire, and `pair` is under load."""

    def __init__(self, stack, wire):
        self._stack = stack
        self.wire = wire
        self.runtime = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="site-")))
        (self.runtime / "dpdk").mkdir(0o700)
        wire.veth("near", "far")
        wire.ip(f"link set far address {BAD_FRAMES['unknown QP'][1].dst}")
        self.far = self.start("--addr", f"{FAR}/24", vdevs=[af_packet("far")], enter=wire.enter)
        self.pair = self.start("--pair", "--optional-counters", "all")
        start_load(self.pair, rate=1000, odp=self.pair.ask("/rdma/info", "uroce0")["odp"])
        self.address = free_address()
        self.exporter = stack.enter_context(ExitStack())
        self.start_exporter()
        self.prometheus = self._start_prometheus()

    def start(self, *options, enter=(), **settings):
        """An instance with its socket where the exporter looks."""
        share = ["sh", "-c", 'ln -s "$0" "$RUNTIME_DIRECTORY" && exec "$@"', self.runtime / "dpdk"]
        return self._stack.enter_context(Uroce(*options, enter=[*enter, *share], **settings))

    def start_exporter(self):
        self.exporter.enter_context(exporting(self.runtime, self.address))

    def _start_prometheus(self):
        for name in ("prometheus.yml", "alerts.yml"):
            text = (CONFIG / name).read_text().replace("127.0.0.1:9879", self.address)
            (self.runtime / name).write_text(faster(text))
        client = Prometheus(free_address())
        self._stack.enter_context(running(
            debian_program("prometheus"), f"--config.file={self.runtime}/prometheus.yml",
            f"--storage.tsdb.path={self.runtime}/data", f"--web.listen-address={client.address}",
            "--log.level=warn"))
        eventually(lambda: get(client.address, "/-/ready")[0] == 200, "Prometheus to start")
        eventually(lambda: client.query("count_over_time(rdma_port_up[1m]) > 1"), "two scrapes")
        return client


@pytest.fixture(scope="module")
def site(new_namespace):
    with ExitStack() as stack:
        yield Site(stack, stack.enter_context(new_namespace()))


def test_promtool_accepts_the_configuration_and_the_rules():
    check(debian_program("promtool"), "check", "config", CONFIG / "prometheus.yml")
    assert f"{len(FAULTS)} rules found" in check(
        debian_program("promtool"), "check", "rules", "--lint-fatal", CONFIG / "alerts.yml")


def test_promtool_finds_no_fault_in_the_metrics(site):
    check(debian_program("promtool"), "check", "metrics", input=get(site.address, "/metrics")[1])


def test_prometheus_has_every_series_of_both_instances_once(site):
    exported = samples(get(site.address, "/metrics")[1])
    stored = eventually(lambda: site.prometheus.query('{job="uroce", __name__=~"rdma_.*"}'), "data")
    assert len(stored) == len([series for series in exported if series.startswith("rdma_")])
    devices = [series["metric"] for series in stored
               if series["metric"]["__name__"] == "rdma_sent_pkts_total"]
    assert sorted(labels["prefix"] for labels in devices) == sorted(
        [site.far.prefix, site.pair.prefix, site.pair.prefix])
    assert {labels["port"] for labels in devices} == {"1"}


@pytest.mark.parametrize("paging", [False, True], ids=["others", "paging"])
def test_every_query_of_the_dashboard_returns_data(site, paging):
    if paging:
        need_paging(site.pair)
    dashboard = json.loads((CONFIG / "dashboard.json").read_text())
    variables = {variable["name"]: variable for variable in dashboard["templating"]["list"]}

    def expand(query):
        query = query.replace("$__rate_interval", faster("5m"))
        return re.sub(r"\$(\w+)", lambda found: variables[found[1]]["allValue"], query)

    for name in ("instance", "device"):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)",
                                       expand(variables[name]["query"])).groups()
        assert site.prometheus.api(f"label/{label}/values", **{"match[]": selector})
    panels = [panel for panel in dashboard["panels"] if ("Paging" in panel["title"]) == paging]
    targets = [target for panel in panels for target in panel["targets"]]
    assert len(targets) >= len(panels) > 0
    for target in targets:
        found = eventually(lambda: site.prometheus.query(expand(target["expr"])), target["expr"], 5)
        labels = re.findall(r"{{(\w+)}}", target["legendFormat"])
        legends = {tuple(series["metric"][label] for label in labels) for series in found}
        assert len(legends) == len(found), target


# Each fault lasts for its `with`. It gives labels that its alert must have, and what to keep doing.

@contextmanager
def bad_frames(site, kind):
    frame = bytes(BAD_FRAMES[kind][1])
    yield {"prefix": site.far.prefix}, lambda: send_frames(site.wire, "near", frame, 10)


@contextmanager
def overflowing_ring(site):
    def overflow():
        with frozen(site.far):
            send_frames(site.wire, "near", bytes(BAD_FRAMES["another address"][1]), 600)

    overflow()
    yield {"prefix": site.far.prefix}, None


@contextmanager
def faulty_flow(site, op, fault):
    flow = site.pair.start_flow(FAR, op, fault=fault, timeout=PATIENT)
    yield {"prefix": site.pair.prefix}, None
    site.pair.ask("/rdma/flow/del", flow)


@contextmanager
def silent_peer(site):
    with Uroce("--addr", f"{NEAR}/24", "--listen", **on_veth(site.wire, "near")) as peer:
        flow = site.far.start_flow(NEAR, "write", rate=100)
        wait_for_messages(site.far, flow)
        with frozen(peer):
            yield {"prefix": site.far.prefix}, None
        site.far.ask("/rdma/flow/del", flow)


@contextmanager
def pulled_cable(site):
    site.wire.ip("link set near down")
    yield {"prefix": site.far.prefix}, None
    site.wire.ip("link set near up")


@contextmanager
def impairment(site):
    site.pair.ask("/rdma/impair", "uroce1", delay_us=1)
    yield {"prefix": site.pair.prefix, "device": "uroce1"}, None
    site.pair.ask("/rdma/impair", "uroce1", "off")


@contextmanager
def killed_instance(site):
    doomed = site.start("--pair", "--name", "doomed")
    eventually(lambda: site.prometheus.query('rdma_port_up{device="doomed0"}'), "a scrape")
    doomed.kill()
    yield {"prefix": doomed.prefix}, None


@contextmanager
def stopped_exporter(site):
    site.exporter.close()
    yield {"instance": site.address}, None
    site.start_exporter()


# In an order in which no fault causes the alert of a later one.
FAULTS = {
    "UroceCorruptPackets": (bad_frames, "wrong ICRC"),
    "UroceDroppingPackets": (bad_frames, "unknown QP"),
    "UroceQpsFailing": (faulty_flow, "write", "bad_key"),
    "UroceReceiverNotReady": (faulty_flow, "send", "no_receive"),
    "UroceRetransmitting": (silent_peer,),
    "UroceLeftImpaired": (impairment,),
    "UroceInstanceGone": (killed_instance,),
    "UrocePortOverrun": (overflowing_ring,),
    "UroceLinkDown": (pulled_cable,),
    "UroceExporterDown": (stopped_exporter,),
}


def test_each_alert_fires_for_its_own_fault_and_then_clears(site):
    prometheus = site.prometheus
    [group] = prometheus.api("rules")["groups"]
    assert {rule["name"] for rule in group["rules"]} == FAULTS.keys()
    for alert, (fault, *arguments) in FAULTS.items():
        # A busy machine can miss these short scrapes, so this one may have fired before.
        if alert != "UroceExporterDown":
            assert prometheus.query(
                f'last_over_time(ALERTS{{alertname="{alert}", alertstate="firing"}}[1h])') == []
        eventually(lambda: not prometheus.firing(alert), f"{alert} to be quiet")
        with fault(site, *arguments) as (labels, keep_going):
            def fired():
                if keep_going:
                    keep_going()
                return prometheus.firing(alert)

            assert all(found.items() >= labels.items() for found in eventually(fired, alert))
        for active in prometheus.api("alerts")["alerts"]:
            assert "<" not in active["annotations"]["summary"], "a template failed"
            assert "  " not in active["annotations"]["summary"], "a label is missing"
    eventually(lambda: prometheus.query("up == 1 unless on () ALERTS"), "every alert to clear")


def test_node_exporter_reads_the_sysfs_tree(start, tmp_path):
    uroce, address = start("--pair"), free_address()
    assert_done(uroce.wait_flow(uroce.start_flow(FAR, "write", size=1001, count=1000)), 1000)
    assert_ends_agree(uroce, uroce, "uroce1")
    with running(STAT, "sysfs", tmp_path, runtime=uroce.directory), running(
        debian_program("prometheus-node-exporter"), f"--web.listen-address={address}",
        f"--path.sysfs={tmp_path}", "--collector.disable-defaults", "--collector.infiniband",
        "--log.level=warn"
    ):
        def scrape():
            metrics = get(address, "/metrics")[1]
            return 'device="uroce0"' in metrics and 'device="uroce1"' in metrics and metrics

        values = samples(eventually(scrape, "both devices to be collected"))
    assert values['node_scrape_collector_success{collector="infiniband"}'] == "1"
    for device in ("uroce0", "uroce1"):
        ours, labels = uroce.stats(device), f'{{device="{device}",port="1"}}'
        for theirs, name in (("data_transmitted_bytes", "sent_bytes"),
                             ("data_received_bytes", "rcvd_bytes"),
                             ("packets_transmitted", "sent_pkts"),
                             ("packets_received", "rcvd_pkts")):
            assert float(values[f"node_infiniband_port_{theirs}_total{labels}"]) == ours[name] > 0


@pytest.mark.parametrize("unit, program", [("uroce", PROGRAM), ("uroce-exporter", STAT)],
                         ids=["uroce", "exporter"])
def test_systemd_accepts_the_units(tmp_path, unit, program):
    template = (CONFIG / f"{unit}.service.in").read_text()
    (tmp_path / f"{unit}.service").write_text(template.replace("@bindir@", str(program.parent)))
    check(debian_program("systemd-analyze"), "verify", tmp_path / f"{unit}.service")
