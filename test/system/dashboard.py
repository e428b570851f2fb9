# SPDX-License-Identifier: BSD-3-Clause
"""Asks Prometheus for the panels of config/dashboard.json, as Grafana would."""

import json
import re
import time
from typing import Any

from .monitors import CONFIG, Prometheus

PATH = CONFIG / "dashboard.json"
SCRAPE_SECONDS = 30

Json = dict[str, Any]
Line = list[tuple[float, float]]  # times and values


def panels() -> list[Json]:
    return [panel for panel in json.loads(PATH.read_text())["panels"] if panel["type"] != "row"]


def legend(target: Json, labels: dict[str, str]) -> str:
    return re.sub(r"{{(\w+)}}", lambda found: labels[found[1]], target["legendFormat"])


class View:
    """The dashboard from `start` until now, with the variables that are not `chosen` at All."""

    def __init__(self, prometheus: Prometheus, speed_up: int, start: float | None = None,
                 **chosen: str) -> None:
        self.prometheus = prometheus
        self.step = SCRAPE_SECONDS / speed_up
        self.end = time.time()
        self.start = start or self.end - 3600 / speed_up
        self.variables = {variable["name"]: variable
                          for variable in json.loads(PATH.read_text())["templating"]["list"]}
        self.values = {
            **{name: variable.get("allValue") for name, variable in self.variables.items()},
            **chosen, "__rate_interval": f"{4000 * self.step:.0f}ms",
            "__range": f"{1000 * (self.end - self.start):.0f}ms"}

    def expand(self, query: str) -> str:
        return re.sub(r"\$(\w+)", lambda found: str(self.values[found[1]]), query)

    def offers(self, variable: str) -> set[str]:
        [(selector, label)] = re.findall(r"^label_values\((.*), (\w+)\)$",
                                         self.expand(self.variables[variable]["query"]))
        return set(self.prometheus.api(f"label/{label}/values", **{"match[]": selector}))

    def lines(self, panel: Json) -> dict[str, Line]:
        """What the panel shows, by legend. An instant query gives one point."""
        shown: dict[str, Line] = {}
        for target in panel["targets"]:
            query = self.expand(target["expr"])
            if target.get("instant"):
                found = self.prometheus.api("query", query=query, time=str(self.end))
            else:
                found = self.prometheus.api("query_range", query=query, start=str(self.start),
                                            end=str(self.end), step=str(self.step))
            for series in found["result"]:
                name = legend(target, series["metric"])
                assert name not in shown, f"{panel['title']} has two lines called {name}"
                shown[name] = [(at, float(text))
                               for at, text in series.get("values") or [series["value"]]]
        return shown
