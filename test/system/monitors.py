# SPDX-License-Identifier: BSD-3-Clause
"""Runs uroce-stat's services, and Debian's programs that read them, all on loopback."""

import http.client
import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pytest

from harness import BUILD, SOURCE, UROCE_STAT, eventually
from harness.waiting import TIMEOUT

LOOPBACK = "127.0.0.1"
CONFIG = SOURCE / "config"


def debian_program(name: str) -> str:
    """The path of a program that quickstart has unpacked, or that is on the PATH."""
    found = shutil.which(name, path=BUILD / "tools" / "usr" / "bin") or shutil.which(name)
    if not found:
        pytest.skip(f"{name} is missing")
    return found


def free_address() -> str:
    with socket.create_server((LOOPBACK, 0)) as server:
        return f"{LOOPBACK}:{server.getsockname()[1]}"


def get(address: str, path: str) -> tuple[int, str]:
    """The status and the body of an HTTP GET. The status is 0 if nothing listens."""
    with closing(http.client.HTTPConnection(address, timeout=TIMEOUT)) as connection:
        try:
            connection.request("GET", path)
        except ConnectionRefusedError:
            return 0, ""
        response = connection.getresponse()
        return response.status, response.read().decode()


def samples(metrics: str) -> dict[str, str]:
    """The values of Prometheus text by series, as strings. No series may come twice."""
    pairs = [line.rsplit(" ", 1) for line in metrics.splitlines() if not line.startswith("#")]
    values = {series: value for series, value in pairs}
    assert len(values) == len(pairs)
    return values


def scrape(address: str) -> dict[str, str]:
    status, text = get(address, "/metrics")
    assert status == 200
    return samples(text)


def check(*command: object, **settings: Any) -> str:
    """Runs a command that must succeed with nothing on stderr, and returns its output."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=60,
                            **settings)
    assert (result.returncode, result.stderr) == (0, ""), result.stdout + result.stderr
    return str(result.stdout)


def assert_valid_metrics(text: str) -> None:
    check(debian_program("promtool"), "check", "metrics", input=text)


@contextmanager
def running(*command: object, runtime: Path | None = None) -> Iterator[int]:
    """Runs a command within the `with`, and yields its pid. uroce-stat searches `runtime`."""
    environment = {**os.environ, "RUNTIME_DIRECTORY": str(runtime)} if runtime else None
    with subprocess.Popen(list(map(str, command)), env=environment) as process:
        try:
            yield process.pid
            assert process.poll() is None, f"{command} ended by itself"
        finally:
            process.kill()


@contextmanager
def exporting(runtime: Path, address: str, *options: object) -> Iterator[int]:
    with running(UROCE_STAT, "export", "--listen", address, *options, runtime=runtime) as pid:
        eventually(lambda: get(address, "/metrics")[0] == 200, "the exporter to answer")
        yield pid


class Prometheus:
    """A client of a running Prometheus server."""

    def __init__(self, address: str) -> None:
        self.address = address

    def api(self, path: str, **keys: str) -> Any:
        status, body = get(self.address, f"/api/v1/{path}?{urlencode(keys)}")
        assert status == 200, (path, keys, body)
        return json.loads(body)["data"]

    def query(self, expression: str) -> list[dict[str, Any]]:
        return list(self.api("query", query=expression)["result"])

    def firing(self, alert: str = ".*") -> list[dict[str, str]]:
        """The labels of each firing alert whose name matches `alert`."""
        found = self.query(f'ALERTS{{alertname=~"{alert}", alertstate="firing"}}')
        return [series["metric"] for series in found]


def faster(text: str, speed_up: int) -> str:
    """Divides every duration in a Prometheus configuration by `speed_up`."""
    unit_ms = {"s": 1000, "m": 60_000}
    return re.sub(r"\b(\d+)([sm])\b",
                  lambda found: f"{int(found[1]) * unit_ms[found[2]] // speed_up}ms", text)


@contextmanager
def scraping(directory: Path, exporters: dict[str, str], speed_up: int) -> Iterator[Prometheus]:
    """Runs Prometheus on the files in config/. `exporters` has an address for each `instance`."""
    targets = "\n      ".join(f"- {{targets: ['{address}'], labels: {{instance: '{name}'}}}}"
                              for name, address in exporters.items())
    for name in ("prometheus.yml", "alerts.yml"):
        text = faster((CONFIG / name).read_text(), speed_up)
        (directory / name).write_text(text.replace('- targets: ["127.0.0.1:9879"]', targets))
    client = Prometheus(free_address())
    with running(debian_program("prometheus"), f"--config.file={directory}/prometheus.yml",
                 f"--storage.tsdb.path={directory}/data", f"--web.listen-address={client.address}",
                 "--log.level=warn"):
        eventually(lambda: get(client.address, "/-/ready")[0] == 200, "Prometheus to start")
        yield client
