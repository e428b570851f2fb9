# SPDX-License-Identifier: BSD-3-Clause
"""The application's control path: start-up, telemetry and a scrape."""

import http.client
import socket
import subprocess
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager

from harness import UROCE_STAT, Uroce, eventually
from harness.verbs import listens_on_tcp


@contextmanager
def exporter(uroce: Uroce) -> Iterator[tuple[int, Callable[[], None]]]:
    """Its pid, and a function that scrapes it."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [str(UROCE_STAT), "export", "--listen", f"127.0.0.1:{port}"]
    environment = {**uroce.environment, "UROCE_RUNTIME_DIR": str(uroce.directory)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL) as process, \
            closing(http.client.HTTPConnection("127.0.0.1", port)) as client:
        def scrape() -> None:
            client.request("GET", "/metrics")
            if b"rdma_sent_pkts_total" not in client.getresponse().read():
                raise RuntimeError("a scrape had no counters")

        try:
            eventually(lambda: listens_on_tcp(process.pid, port), "the exporter to listen")
            yield process.pid, scrape
        finally:
            process.terminate()
