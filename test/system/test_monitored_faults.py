# SPDX-License-Identifier: BSD-3-Clause
"""Each fault moves its own panels and fires its own alerts, in a real Prometheus, and no others."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from harness import eventually

from . import dashboard
from .monitors import scraping
from .paging import need_paging
from .relay import relaying
from .staged_faults import SIZE, STAGED, Host

SHORT_SPEED_UP, FULL_SPEED_UP = 60, 15
STATES = ["Exporters", "Instances", "Links"]
# The panels that have data while all is well.
ALWAYS = {*STATES, "Uptime", "Connected QPs", "Links over time", "Throughput", "Packets",
          "Messages from peers", "Mean message size", "Busiest lcore", "Lcores", "Latency",
          "Flow throughput", "Flow latency since the start", "Flows", "Busiest QPs"}
# A busy machine makes any request slow, and can keep Prometheus itself from a scrape.
SHOWN_BY_LOAD = {"Requests slower than 16 ms"}
FIRED_BY_LOAD = {"UroceSlowRequests", "UroceExporterDown"}


def close_together(stacks):
    """An instance whose peer is dead takes a while to end."""
    with ThreadPoolExecutor(len(stacks)) as pool:
        list(pool.map(ExitStack.close, stacks))


class Stage:
    """One Prometheus, and a host for each fault. All faults happen at once."""

    def __init__(self, stack, namespace, directory, speed_up):
        self.speed_up = speed_up
        stacks = {name: ExitStack() for name in STAGED}
        stack.callback(close_together, stacks.values())
        hosts = {name: Host(stacks[name], namespace) for name in STAGED}
        relays = {name: stacks[name].enter_context(relaying(host.address))
                  for name, host in hosts.items()}
        self.prometheus = stack.enter_context(
            scraping(directory, {name: relay.address for name, relay in relays.items()}, speed_up))
        self.scripts = [stack.enter_context(closing(STAGED[name].script(host)))
                        for name, host in hosts.items()]
        self.marks = []
        self.advance()
        self.marks.clear()
        self.start = time.time()
        for relay in relays.values():
            relay.is_on = True
        self.wait(lambda: len(self.prometheus.query(
            f"count by (instance) (sum_over_time(rdma_up[{self.window()}]) > 2)")) == len(STAGED),
            "three scrapes of each host")

    def advance(self):
        self.marks.append(time.time())
        for script in self.scripts:
            next(script, None)

    def wait(self, probe, what):
        """Waits long enough for the slowest alert to clear, and for a busy machine."""
        def once_in_half_a_scrape():
            return probe() or time.sleep(dashboard.SCRAPE_SECONDS / self.speed_up / 2)

        return eventually(once_in_half_a_scrape, what, 30 + 20 * 60 / self.speed_up)

    def window(self):
        return f"{1000 * (time.time() - self.start) + 1:.0f}ms"

    def view(self, **chosen):
        return dashboard.View(self.prometheus, self.speed_up, self.start, **chosen)

    def fired(self, name):
        return {series["metric"]["alertname"] for series in self.prometheus.query(
            f'last_over_time(ALERTS{{instance="{name}", alertstate="firing"}}[{self.window()}])')}

    def fired_by_load(self, name):
        """An instance that the machine kept from answering its exporter seems gone."""
        timed_out = self.prometheus.query(
            f'last_over_time(rdma_scrape_errors{{instance="{name}"}}[{self.window()}])')
        return FIRED_BY_LOAD | ({"UroceInstanceGone"} if timed_out else set())

    def shown(self, name, titles):
        """The lines of the host's panels that have any, by title and legend."""
        view = self.view(instance=name)
        found = {panel["title"]: view.lines(panel) for panel in dashboard.panels()
                 if panel["title"] in titles}
        return {title: {legend.removeprefix(name).strip(): [value for _, value in line]
                        for legend, line in lines.items()}
                for title, lines in found.items() if lines}

    def states(self, name):
        return {legend: line[-1] for lines in self.shown(name, STATES).values()
                for legend, line in lines.items()}

    def draw(self, directory):
        from .dashboard_plot import draw  # only this needs matplotlib

        for name, view in {name: self.view(instance=name) for name in STAGED}.items():
            draw(view, self.marks, directory / f"{name}.png")


@pytest.fixture(scope="module")
def stage(new_namespace, tmp_path_factory, full):
    with ExitStack() as stack:
        made = Stage(stack, stack.enter_context(new_namespace()), tmp_path_factory.mktemp("stage"),
                     FULL_SPEED_UP if full else SHORT_SPEED_UP)
        made.advance()
        yield made
        if plots := os.environ.get("UROCE_PLOTS"):
            Path(plots).mkdir(parents=True, exist_ok=True)
            made.draw(Path(plots))


@pytest.mark.parametrize("name", STAGED)
def test_a_fault_shows_where_it_should_and_nowhere_else(request, stage, name):
    fault = STAGED[name]
    if name == "paging":
        need_paging(request.getfixturevalue("pair"))
    with suppress(TimeoutError):  # the assertions below show the values
        stage.wait(lambda: stage.fired(name) >= fault.fires, "the alerts")
    fired = stage.fired(name)
    assert fault.fires <= fired <= fault.fires | fault.may_fire | stage.fired_by_load(name)

    def missing():
        shown = stage.shown(name, fault.shows)
        return [title for title, words in fault.shows.items()
                if not any(words in legend and any(value > 0 for value in line)
                           for legend, line in shown.get(title, {}).items())]

    with suppress(TimeoutError):
        stage.wait(lambda: not missing(), "the panels")
    assert missing() == []
    others = {panel["title"] for panel in dashboard.panels()} - ALWAYS - SHOWN_BY_LOAD
    assert stage.shown(name, others - fault.shows.keys() - fault.may_show) == {}

    def is_right():
        states = stage.states(name)
        return len(states) >= 3 and {key for key, up in states.items() if up != 1} == fault.down

    stage.wait(is_right, f"exactly {fault.down} to be down")
    for alert in stage.prometheus.api("alerts")["alerts"]:
        assert "<" not in alert["annotations"]["summary"], "a template failed"
        assert "  " not in alert["annotations"]["summary"], "a label is missing"


@pytest.mark.parametrize("name", ["killed", "stopped", "dead_exporter", "no_process"])
def test_a_dead_instance_has_no_uptime_and_its_past_stays(stage, name):
    def is_shown_dead():
        shown = stage.shown(name, ["Uptime", "Connected QPs", "Links over time"])
        return shown.keys() == {"Links over time"} and all(
            1 in line and line[-1] == 0 for line in shown["Links over time"].values())

    stage.wait(is_shown_dead, "the instance to show as dead")


def test_a_healthy_host_fills_the_other_panels_with_no_line_that_is_all_zero(stage):
    stage.wait(lambda: stage.shown("healthy", ALWAYS).keys() == ALWAYS, "each panel")
    shown = stage.shown("healthy", ALWAYS)
    assert shown["Messages from peers"].keys() <= {"a uroce1 writes", "a uroce0 receives",
                                                   "a uroce1 receives"}
    assert shown["Flows"].keys() <= {"a running", "a connecting", "a ready"}
    assert shown["Mean message size"].keys() == {"a uroce0"}
    assert pytest.approx(SIZE) in shown["Mean message size"]["a uroce0"]
    assert shown["Busiest lcore"].keys() == {"a uroce0", "a uroce1"}


def test_the_busiest_lcore_is_not_averaged_with_an_idle_one(stage):
    def is_right():
        shown = stage.shown("healthy", ["Busiest lcore", "Lcores"])
        load = {legend: line[-1] for lines in shown.values() for legend, line in lines.items()}
        return (load.get("a uroce0") == load.get("a uroce0 lcore 1", 0)
                > load.get("a uroce0 lcore 0", 1))

    stage.wait(is_right, "lcore 1 to be the busiest")


def test_a_latency_beyond_the_buckets_is_not_shown_as_their_bound(stage):
    def latest():
        return stage.shown("delay", ["Latency"]).get("Latency", {})

    stage.wait(lambda: any(mean >= 0.05 for mean in latest().get("a uroce0 mean", [])),
               "the mean to reach the delay")
    assert 0.016384 not in latest().get("a uroce0 p99", [])


@pytest.mark.full
def test_when_the_faults_are_mended_every_alert_clears(stage):
    stage.wait(lambda: all(stage.fired(name) >= fault.fires for name, fault in STAGED.items()),
               "the alerts")
    stage.advance()
    with suppress(TimeoutError):
        stage.wait(lambda: stage.prometheus.query("up == 1 unless on () ALERTS"), "no alert")
    assert [(series["metric"]["instance"], series["metric"]["alertname"])
            for series in stage.prometheus.query('ALERTS{alertstate="firing"}')] == []
    for name in STAGED.keys() - {"dead_peer"}:
        stage.wait(lambda: set(stage.states(name).values()) == {1}, f"{name} to be up")
