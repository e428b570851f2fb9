#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Prints config/dashboard.json, whose queries are too long and too alike to keep by hand."""

import json
from typing import Any

Json = dict[str, Any]
Query = tuple[str, str]  # the legend, and the PromQL

DATASOURCE = {"type": "prometheus", "uid": "${datasource}"}
OF_HOST = 'instance=~"$instance"'
OF_INSTANCE = f'{OF_HOST}, prefix=~"$prefix"'
OF_DEVICE = f'{OF_INSTANCE}, device=~"$device"'
INSTANCE = "{{instance}} {{prefix}}"
DEVICE = INSTANCE + " {{device}}"
QP, FLOW = DEVICE + " QP {{qpn}}", DEVICE + " flow {{flow}}"
# The highest finite bound of rdma_latency_seconds.
SLOW_SECONDS = "0.016384"
GRID_WIDTH = 24

UP_OR_DOWN = {
    "mappings": [{"type": "value", "options": {"0": {"text": "down", "color": "red"},
                                               "1": {"text": "up", "color": "green"}}}]}
# On a linear scale the tail flattens the median. Without a maximum, a load of 1% fills the panel.
LOGARITHMIC = {"custom": {"scaleDistribution": {"type": "log", "log": 10}}}
WHOLE = {"min": 0, "max": 1}


def series(name: str, labels: str = OF_DEVICE) -> str:
    return f"rdma_{name}{{{labels}}}"


def rate(name: str, labels: str = OF_DEVICE) -> str:
    return f"rate({series(name, labels)}[$__rate_interval])"


def has_risen(name: str) -> str:
    """Holds at every step if the counter rises anywhere in the plot, so a line has no gaps."""
    return f"increase({series(name)}[$__range] @ end()) > 0"


def rates(names: dict[str, str], factor: str = "") -> list[Query]:
    """A query for each legend and counter, without the series that are zero throughout."""
    return [(f"{DEVICE} {legend}".strip(),
             f"{factor}{rate(f'{name}_total')} and {has_risen(f'{name}_total')}")
            for legend, name in names.items()]


def increases(names: dict[str, str]) -> list[Query]:
    """For rare events. increase() extrapolates, and would show one of them as 1.3."""
    return [(f"{DEVICE} {legend}",
             f"clamp_min({series(f'{name}_total')} - {series(f'{name}_total')}"
             f" offset $__rate_interval, 0) and {has_risen(f'{name}_total')}")
            for legend, name in names.items()]


def same_names(prefix: str, names: str) -> dict[str, str]:
    return {name: prefix + name for name in names.split()}


def gauge(legend: str, name: str, labels: str = OF_DEVICE) -> Query:
    selected = series(name, labels)
    return legend, f"{selected} and max_over_time({selected}[$__range] @ end()) > 0"


def top_ten(legend: str, *names: str, factor: str = "") -> list[Query]:
    """The sum of the counters' rates. The ten are picked once, for the whole plot."""
    now = " + ".join(rate(f"{name}_total") for name in names)
    overall = " + ".join(has_risen(f"{name}_total").removesuffix(" > 0") for name in names)
    return [(legend, f"{factor}({now}) and topk(10, {overall} > 0)")]


def up_or_down(name: str, known_by: str, labels: str) -> str:
    """A dead instance has no series, so this gives it 0 for as long as the plot has its past."""
    # A product drops the metric's name, without which the two sides would be two lines.
    return f"1 * {series(name, labels)} or 0 * last_over_time({series(known_by, labels)}[$__range])"


def mean(histogram: str) -> str:
    total = f"{histogram}_sum"
    return f"{rate(total)} / {rate(f'{histogram}_count')} and {has_risen(total)}"


def latency_quantile(legend: str, quantile: float) -> Query:
    """In the last bucket, Prometheus would give that bucket's lower bound for any latency."""
    return (f"{DEVICE} {legend}",
            f"histogram_quantile({quantile}, {rate('latency_seconds_bucket')}) < {SLOW_SECONDS}")


def slow_share() -> Query:
    def slow(function: str, window: str) -> str:
        fast = series("latency_seconds_bucket", f'{OF_DEVICE}, le="{SLOW_SECONDS}"')
        return (f"({function}({series('latency_seconds_count')}{window})"
                f" - ignoring (le) {function}({fast}{window}))")

    return DEVICE, (f"{slow('rate', '[$__rate_interval]')} / {rate('latency_seconds_count')}"
                    f" and {slow('increase', '[$__range] @ end()')} > 0")


def flow_latency(name: str) -> Query:
    """A flow that is stuck keeps its latency, so this shows only those that make progress."""
    return (f"{FLOW} {name}",
            f"{series(f'flow_lat_{name}_seconds')} and {rate('flow_messages_total')} > 0")


def panel(kind: str, title: str, unit: str, queries: list[Query], description: str,
          defaults: Json | None = None) -> Json:
    # A stat of a range query would show the last value that a dead instance had.
    mode = {"instant": True, "range": False} if kind == "stat" else {}
    return {
        "title": title, "type": kind, "description": description, "datasource": DATASOURCE,
        "fieldConfig": {"defaults": {"unit": unit, **(defaults or {})}},
        "targets": [{"refId": chr(ord("A") + index), "legendFormat": legend, "expr": query, **mode}
                    for index, (legend, query) in enumerate(queries)]}


def stat(title: str, unit: str, legend: str, query: str, description: str = "",
         defaults: Json | None = None) -> Json:
    return {**panel("stat", title, unit, [(legend, query)], description, defaults), "options": {
        "colorMode": "background" if defaults else "none", "graphMode": "none",
        "textMode": "value_and_name"}}


def result(what: str, unit: str, query: str) -> Json:
    ended = series("flow_info", f'{OF_DEVICE}, state=~"done|failed"')
    return stat(f"{what} of flows that have ended", unit, FLOW + " {{state}}",
                f"{query} * on (job, instance, prefix, flow) group_left (state) {ended}",
                "This also has the flows that were too short to get a rate.")


def plot(title: str, unit: str, queries: list[Query], description: str = "",
         scale: Json | None = None) -> Json:
    return panel("timeseries", title, unit, queries, description,
                 {"noValue": "none", **(scale or {"min": 0})})


LINK_UP = up_or_down("port_up", "start_time_seconds", OF_DEVICE)
IS_ALIVE = f"on (instance, prefix) {series('up', OF_INSTANCE)} == 1"
BUSY = rate("lcore_busy_cycles_total")
LCORE_LOAD = f"{BUSY} / ({BUSY} + {rate('lcore_idle_cycles_total')})"
NEEDS_LATENCY = "Needs the optional counters latency_*."

ROWS = {
    "Now": [
        stat("Exporters", "none", "{{instance}}",
             f"up and on (job, instance) last_over_time({series('up', OF_HOST)}[$__range])",
             defaults=UP_OR_DOWN),
        stat("Instances", "none", INSTANCE, up_or_down("up", "up", OF_INSTANCE),
             "Down: it has ended or hangs, it has no process, or its exporter is down.",
             UP_OR_DOWN),
        stat("Links", "none", DEVICE, LINK_UP, defaults=UP_OR_DOWN),
        stat("Uptime", "s", DEVICE, f"time() - {series('start_time_seconds')} and {IS_ALIVE}"),
        stat("Connected QPs", "none", DEVICE,
             f"{series('iw_stats_tcp_curr_estab')} and {IS_ALIVE}"),
        panel("state-timeline", "Links over time", "none", [(DEVICE, LINK_UP)], "", UP_OR_DOWN),
    ],
    "Traffic": [
        plot("Throughput", "bps", rates({"sent": "sent_bytes", "received": "rcvd_bytes"}, "8 * "),
             "From the IP header on, with retransmissions."),
        plot("Packets", "pps", rates({"sent": "sent_pkts", "received": "rcvd_pkts"})),
        plot("Messages from peers", "ops", rates({
            "writes": "rx_write_requests", "reads": "rx_read_requests",
            "atomics": "rx_atomic_requests", "receives": "rdma_recvs"})),
        plot("Mean message size", "bytes", [(DEVICE, mean("msg_size_bytes"))],
             "Needs the optional counters msg_size_*."),
        plot("Busiest lcore", "percentunit", [(DEVICE, f"max without (lcore) ({LCORE_LOAD})")],
             "The share of its time that the device's busiest lcore spends on polls with work.",
             WHOLE),
        plot("Lcores", "percentunit", [(DEVICE + " lcore {{lcore}}", LCORE_LOAD)], scale=WHOLE),
    ],
    "Latency": [
        plot("Latency", "s", [
            (f"{DEVICE} mean", mean("latency_seconds")),
            latency_quantile("p50", 0.5), latency_quantile("p99", 0.99)],
            "From post to completion. A percentile is an estimate within a bucket that spans a "
            f"factor of 4, and is left out above 16 ms. {NEEDS_LATENCY}", LOGARITHMIC),
        plot("Requests slower than 16 ms", "percentunit", [slow_share()], NEEDS_LATENCY),
    ],
    "Congestion": [
        plot("ECN marks", "pps", rates({"received": "np_ecn_marked_roce_packets",
                                        "set by the bottleneck": "bottleneck_marked"})),
        plot("CNPs", "pps", rates({"sent": "np_cnp_sent", "obeyed": "rp_cnp_handled",
                                   "ignored": "rp_cnp_ignored"})),
        plot("QPs paced, on average", "none", rates({"": "stalled_pacing_seconds"}),
             "QPs that wait for their own rate limit, or for DCQCN's."),
        plot("Bottleneck queue", "bytes", [gauge(DEVICE, "bottleneck_queue_bytes")],
             "The depth at each scrape."),
    ],
    "Loss and failures": [
        plot("Recovery", "cps", rates({
            "packets sent again": "retransmitted_pkts", "timeouts": "local_ack_timeout_err",
            "sequence NAKs": "rcvd_seq_err", "RNR NAKs": "rcvd_rnr_err"})),
        plot("QPs waiting, on average", "none", rates({
            "for a receiver": "stalled_rnr_seconds", "for a timeout": "stalled_timeout_seconds",
            "for pages": "stalled_page_fault_seconds"})),
        plot("Requests out of order", "pps", rates({"duplicate": "duplicate_request",
                                                    "early": "out_of_sequence"})),
        plot("Drops", "pps", rates(same_names(
            "drop_", "bad_icrc malformed fragment bad_udp_checksum bad_pkey bad_qkey unknown_qp "
            "qp_state wrong_peer wrong_transport link_down bottleneck"))),
        plot("Lost by the port", "pps", rates({
            "receive ring full": "port_missed_pkts", "no buffer": "port_no_mbuf",
            "refused by the link": "send_err"})),
        plot("Failures", "none", increases({
            "failed QPs": "iw_stats_tcp_estab_resets",
            "failed attempts to connect": "iw_stats_tcp_attempt_fails"}),
             "In the rate interval before each point. uroce-stat events says why."),
    ],
    "Unlike an adapter": [
        plot("Impaired on purpose", "pps", rates(same_names(
            "impair_", "lost duplicated reordered corrupted marked delayed"))),
        plot("Forgiven", "cps",
             rates(same_names("forgiven_", "late_receives late_listeners extra_events")),
             "What a verbs program got away with here. uroce-run --strict forgives nothing."),
    ],
    "Flows": [
        plot("Flow throughput", "bps", top_ten(FLOW, "flow_bytes", factor="8 * "),
             "The payload that the ten busiest flows completed. On UC and UD, some may be lost."),
        plot("Flow latency since the start", "s",
             [flow_latency(name) for name in ("p50", "p99", "p999")], scale=LOGARITHMIC),
        plot("Flow losses and errors", "none", [
            gauge(f"{FLOW} lost", "flow_lost"), gauge(f"{FLOW} errors", "flow_errors_total"),
            gauge(f"{FLOW} wrong data", "flow_verify_errors_total")],
            "Messages since the flow's start."),
        result("Throughput", "bps",
               f"8 * ({series('flow_bytes_total')} > 0) / {series('flow_elapsed_seconds')}"),
        result("p99 latency", "s", series("flow_lat_p99_seconds")),
        plot("Flows", "none", [gauge(INSTANCE + " {{state}}", "flows", OF_INSTANCE)]),
    ],
    "QPs": [
        plot("Busiest QPs", "bps", top_ten(QP, "qp_sent_bytes", "qp_rcvd_bytes", factor="8 * ")),
        plot("QPs that retransmit most", "pps", top_ten(QP, "qp_retransmitted_pkts")),
        plot("QPs that wait most for a receiver", "percentunit",
             top_ten(QP, "qp_stalled_rnr_seconds")),
        plot("QPs that are paced most", "percentunit", top_ten(QP, "qp_stalled_pacing_seconds")),
    ],
    "Paging": [
        plot("Paging: pages mapped and invalidated", "cps", rates({
            "send queue": "page_faults_sq", "receive queue": "page_faults_rq",
            "remote": "page_faults_remote", "prefetch": "page_prefetch",
            "invalidated": "page_invalidations"})),
        plot("Paging: regions that fault most", "cps",
             top_ten(DEVICE + " region {{mrn}}", "mr_page_faults")),
        plot("Paging: QPs that wait most for pages", "percentunit",
             top_ten(QP, "qp_stalled_page_fault_seconds")),
    ],
}


def lay_out() -> list[Json]:
    """Puts each row's panels three to a line, or two if that leaves no gap."""
    placed: list[Json] = []
    top = 0
    for title, panels in ROWS.items():
        placed.append({"title": title, "type": "row", "collapsed": False, "panels": [],
                       "gridPos": {"x": 0, "y": top, "w": GRID_WIDTH, "h": 1}})
        top += 1
        columns = 3 if len(panels) % 3 == 0 else 2
        width, height = GRID_WIDTH // columns, 5 if panels[0]["type"] == "stat" else 8
        for first in range(0, len(panels), columns):
            for column, found in enumerate(panels[first:first + columns]):
                place = {"x": column * width, "y": top, "w": width, "h": height}
                placed.append({**found, "gridPos": place})
            top += height
    return [{"id": number, **found} for number, found in enumerate(placed, 1)]


def variable(name: str, label: str, selector: str) -> Json:
    return {"name": name, "label": label, "type": "query", "datasource": DATASOURCE,
            "query": f"label_values({selector}, {name})", "refresh": 2, "multi": True,
            "includeAll": True, "allValue": ".*", "current": {"text": "All", "value": "$__all"}}


def main() -> None:
    print(json.dumps({
        "uid": "uroce", "title": "uroce", "tags": ["rdma"], "schemaVersion": 36, "refresh": "30s",
        "time": {"from": "now-1h", "to": "now"}, "graphTooltip": 1,
        "templating": {"list": [
            {"name": "datasource", "label": "Prometheus", "type": "datasource",
             "query": "prometheus"},
            variable("instance", "Host", "rdma_up"),
            variable("prefix", "Instance", series("up", OF_HOST)),
            variable("device", "Device", series("start_time_seconds", OF_INSTANCE))]},
        "panels": lay_out()}, indent=1))


if __name__ == "__main__":
    main()
