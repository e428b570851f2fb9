# SPDX-License-Identifier: BSD-3-Clause
"""The files in config/ work with Debian's Prometheus, node exporter and systemd."""

import re
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from harness import PROGRAM, SOURCE, UROCE_STAT, Uroce, af_packet, eventually

from . import dashboard
from .monitors import (CONFIG, assert_valid_metrics, check, debian_program, exporting, free_address,
                       get, running, samples, scraping)
from .paging import need_paging
from .staged_faults import STAGED
from .relay import relaying
from .support import (FAR, LONG_ACK_TIMEOUT, NEAR, assert_done, assert_ends_agree, frozen, on_veth,
                      send_frames, start_load, wait_for_messages)
from .test_frames import BAD_FRAMES

SPEED_UP = 120


class MonitoredHost:
    """Two instances, an exporter and Prometheus. `far` is on a veth, and `pair` is under load."""

    def __init__(self, stack, wire):
        self._stack = stack
        self.wire = wire
        self.runtime = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="host-")))
        (self.runtime / "dpdk").mkdir(0o700)
        wire.veth("near", "far")
        wire.ip(f"link set far address {BAD_FRAMES['unknown QP'][1].dst}")
        self.far = self.start("--addr", f"{FAR}/24", vdevs=[af_packet("far")], enter=wire.enter)
        self.pair = self.start("--pair", "--optional-counters", "all")
        start_load(self.pair, rate=1000, odp=self.pair.ask("/rdma/info", "uroce0")["odp"])
        self.pair.wait_flow(self.pair.start_flow(FAR, "write", count=1, timeout=LONG_ACK_TIMEOUT))
        self.address = free_address()
        self.exporter = stack.enter_context(ExitStack())
        self.start_exporter()
        relay = stack.enter_context(relaying(self.address))
        relay.is_on = True
        self.prometheus = stack.enter_context(
            scraping(self.runtime, {self.address: relay.address}, SPEED_UP))
        eventually(lambda: self.prometheus.query("count_over_time(rdma_port_up[1m]) > 1"),
                   "two scrapes")

    def start(self, *options, enter=(), **settings):
        """Starts an instance whose telemetry socket the exporter finds."""
        share = ["sh", "-c", 'ln -s "$0" "$RUNTIME_DIRECTORY" && exec "$@"', self.runtime / "dpdk"]
        return self._stack.enter_context(Uroce(*options, enter=[*enter, *share], **settings))

    def start_exporter(self):
        self.exporter.enter_context(exporting(self.runtime, self.address))


@pytest.fixture(scope="module")
def host(new_namespace):
    with ExitStack() as stack:
        yield MonitoredHost(stack, stack.enter_context(new_namespace()))


def test_promtool_accepts_the_configuration_and_the_rules():
    check(debian_program("promtool"), "check", "config", CONFIG / "prometheus.yml")
    assert f"{len(ALERTS)} rules found" in check(
        debian_program("promtool"), "check", "rules", "--lint-fatal", CONFIG / "alerts.yml")


def test_promtool_finds_no_fault_in_the_metrics(host):
    assert_valid_metrics(get(host.address, "/metrics")[1])


def test_prometheus_has_every_series_of_both_instances_once(host):
    exported = samples(get(host.address, "/metrics")[1])
    stored = eventually(lambda: host.prometheus.query('{job="uroce", __name__=~"rdma_.*"}'), "data")
    assert len(stored) == len([series for series in exported if series.startswith("rdma_")])
    devices = [series["metric"] for series in stored
               if series["metric"]["__name__"] == "rdma_sent_pkts_total"]
    assert sorted(labels["prefix"] for labels in devices) == sorted(
        [host.far.prefix, host.pair.prefix, host.pair.prefix])
    assert {labels["port"] for labels in devices} == {"1"}


def test_the_alerts_keep_their_thresholds_and_times():
    check(debian_program("promtool"), "test", "rules", Path(__file__).with_name("alert_cases.yml"))


def test_the_dashboard_is_what_its_script_makes():
    assert check(SOURCE / "devtools" / "make_dashboard.py") == dashboard.PATH.read_text()


def test_the_variables_of_the_dashboard_offer_the_host_its_instances_and_their_devices(host):
    def offers(name, **chosen):
        return dashboard.View(host.prometheus, SPEED_UP, **chosen).offers(name)

    assert offers("instance") == {host.address}
    assert offers("prefix") == {host.far.prefix, host.pair.prefix}
    assert offers("prefix", instance="another") == set()
    assert offers("device") == {"uroce0", "uroce1"}
    assert offers("device", prefix=host.far.prefix) == {"uroce0"}


@pytest.mark.parametrize("paging", [False, True], ids=["others", "paging"])
def test_every_query_of_the_dashboard_returns_data_of_the_chosen_device(host, paging):
    if paging:
        need_paging(host.pair)
    everything = dashboard.View(host.prometheus, SPEED_UP)
    chosen = {"instance": host.address, "prefix": host.pair.prefix, "device": "uroce0"}
    panels = [panel for panel in dashboard.panels() if ("Paging" in panel["title"]) == paging]
    targets = [target for panel in panels for target in panel["targets"]]
    assert len(targets) >= len(panels) > 0
    for target in targets:
        def series(view):
            # No fault has happened, so this shows the series that a panel hides for being zero.
            query = re.sub(r"(> 0|< [\d.]+)(\)?)$", r">= 0\2", target["expr"])
            return [found["metric"] for found in host.prometheus.query(view.expand(query))]

        found = eventually(lambda: series(everything), target["expr"])
        assert len({dashboard.legend(target, labels) for labels in found}) == len(found), target
        narrow = dashboard.View(host.prometheus, SPEED_UP, **chosen)
        for labels in eventually(lambda: series(narrow), target["expr"]):
            assert all(labels.get(name, value) == value for name, value in chosen.items()), target
        assert series(dashboard.View(host.prometheus, SPEED_UP, instance="another")) == [], target


# Each fault lasts for its `with`. It yields the labels that its alert must have, and a function
# that the test calls until the alert fires, or None.

@contextmanager
def bad_frames(host, kind):
    frame = bytes(BAD_FRAMES[kind][1])
    yield {"prefix": host.far.prefix}, lambda: send_frames(host.wire, "near", frame, 10)


@contextmanager
def overflowing_ring(host):
    def overflow():
        with frozen(host.far):
            send_frames(host.wire, "near", bytes(BAD_FRAMES["another address"][1]), 600)

    overflow()
    yield {"prefix": host.far.prefix}, None


@contextmanager
def faulty_flow(host, op, fault):
    flow = host.pair.start_flow(FAR, op, fault=fault, timeout=LONG_ACK_TIMEOUT)
    yield {"prefix": host.pair.prefix}, None
    host.pair.ask("/rdma/flow/del", flow)


@contextmanager
def silent_peer(host):
    with Uroce("--addr", f"{NEAR}/24", "--listen", **on_veth(host.wire, "near")) as peer:
        flow = host.far.start_flow(NEAR, "write", rate=100)
        wait_for_messages(host.far, flow)
        with frozen(peer):
            yield {"prefix": host.far.prefix}, None
        host.far.ask("/rdma/flow/del", flow)


@contextmanager
def pulled_cable(host):
    host.wire.ip("link set near down")
    yield {"prefix": host.far.prefix}, None
    host.wire.ip("link set near up")


@contextmanager
def impairment(host):
    host.pair.ask("/rdma/impair", "uroce1", delay_us=1)
    yield {"prefix": host.pair.prefix, "device": "uroce1"}, None
    host.pair.ask("/rdma/impair", "uroce1", "off")


@contextmanager
def killed_instance(host):
    doomed = host.start("--pair", "--name", "doomed")
    eventually(lambda: host.prometheus.query('rdma_port_up{device="doomed0"}'), "a scrape")
    doomed.kill()
    yield {"prefix": doomed.prefix}, None


@contextmanager
def stopped_exporter(host):
    host.exporter.close()
    yield {"instance": host.address}, None
    host.start_exporter()


# The alerts and their faults, in an order in which no fault causes a later alert.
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
# test_monitored_faults.py causes the rest.
ALERTS = FAULTS.keys() | {alert for fault in STAGED.values() for alert in fault.fires}


def test_each_alert_fires_for_its_own_fault_and_then_clears(host):
    prometheus = host.prometheus
    [group] = prometheus.api("rules")["groups"]
    assert {rule["name"] for rule in group["rules"]} == ALERTS
    for alert, (fault, *arguments) in FAULTS.items():
        # A busy machine can miss these short scrapes, so UroceExporterDown may have fired before.
        if alert != "UroceExporterDown":
            assert prometheus.query(
                f'last_over_time(ALERTS{{alertname="{alert}", alertstate="firing"}}[1h])') == []
        eventually(lambda: not prometheus.firing(alert), f"{alert} to be quiet")
        with fault(host, *arguments) as (labels, keep_going):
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
    with running(UROCE_STAT, "sysfs", tmp_path, runtime=uroce.directory), running(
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


@pytest.mark.parametrize("unit, program", [("uroce", PROGRAM), ("uroce-exporter", UROCE_STAT)],
                         ids=["uroce", "exporter"])
def test_systemd_accepts_the_units(tmp_path, unit, program):
    template = (CONFIG / f"{unit}.service.in").read_text()
    (tmp_path / f"{unit}.service").write_text(template.replace("@bindir@", str(program.parent)))
    check(debian_program("systemd-analyze"), "verify", tmp_path / f"{unit}.service")
