# SPDX-License-Identifier: BSD-3-Clause
"""Stands between exporters and a Prometheus that runs fast, and so has a short scrape timeout."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.client import HTTPException
from http.server import BaseHTTPRequestHandler, HTTPServer

from .monitors import LOOPBACK, get

PATIENCE_SECONDS = 0.05


class Relay(HTTPServer):
    """Passes a scrape on, but repeats the exporter's last answer if the new one is slow.

    So on a busy machine the values come late, but no scrape times out.
    """

    def __init__(self, exporter: str) -> None:
        super().__init__((LOOPBACK, 0), Scrape)
        self.address = f"{LOOPBACK}:{self.server_port}"
        self.exporter = exporter
        self.is_on = False  # while it is off, scrapes are empty and cost little
        self.answer: tuple[int, str] = HTTPStatus.OK, ""
        self._asking = threading.Thread()

    def ask(self) -> None:
        if self.is_on and not self._asking.is_alive():
            self._asking = threading.Thread(target=self._take_answer, daemon=True)
            self._asking.start()
            self._asking.join(PATIENCE_SECONDS)

    def _take_answer(self) -> None:
        status, text = 0, ""
        with suppress(OSError, HTTPException):
            status, text = get(self.exporter, "/metrics")
        self.answer = status or HTTPStatus.BAD_GATEWAY, text


class Scrape(BaseHTTPRequestHandler):
    server: Relay

    def do_GET(self) -> None:
        self.server.ask()
        status, text = self.server.answer
        body = text.encode()
        with suppress(ConnectionError):
            self.send_response_only(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)


@contextmanager
def relaying(exporter: str) -> Iterator[Relay]:
    with Relay(exporter) as relay:
        threading.Thread(target=relay.serve_forever, daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
