# SPDX-License-Identifier: BSD-3-Clause
"""A runtime directory for uroce-stat to search, with real instances and made-up ones."""

import json
import os
import socket
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from harness import Uroce
from harness.waiting import PATIENCE

from .monitors import STAT

SOCKET = "dpdk_telemetry.v2"


class Fake:
    """A telemetry socket. `replies` has a value, raw bytes, or an Event to wait for, by request."""

    def __init__(self, path: Path) -> None:
        self.replies: dict[str, Any] = {}
        self.requests: list[str] = []
        self._server = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._server.bind(str(path))
        self._server.listen()
        threading.Thread(target=self._accept, daemon=True).start()

    def add_device(self, name: str, **groups: dict[str, int]) -> None:
        self.replies.setdefault("/rdma/list", []).append(name)
        self.replies[f"/rdma/info,{name}"] = {
            "state": "up", "speed": 2500, "numa_node": -1, "groups": list(groups), "started": 1500}
        self.replies[f"/rdma/qp/list,{name}"] = {"items": {}}
        for group, values in groups.items():
            self.replies[f"/rdma/stats,{name},group={group}"] = values
            self.replies[f"/rdma/stats/desc,{name},group={group}"] = {"items": {
                counter: {"unit": "ns" if counter.endswith("_ns") else "packets", "help": "a\\b\n"}
                for counter in values}}

    def close(self) -> None:
        """Leaves a stale socket."""
        with suppress(OSError):
            self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self) -> None:
        with suppress(OSError):
            while True:
                client, _ = self._server.accept()
                threading.Thread(target=self._serve, args=[client], daemon=True).start()

    def _serve(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            client.send(b"{}")
            while request := client.recv(1024).decode():
                self.requests.append(request)
                reply = self.replies.get(request)
                if isinstance(reply, threading.Event):
                    reply.wait()
                    reply = None
                client.send(reply if isinstance(reply, bytes)
                            else json.dumps({request.split(",")[0]: reply}).encode())


class Site:
    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self.directory = directory
        self.environment = {**os.environ, "RUNTIME_DIRECTORY": str(directory)}
        self._stack = stack

    def _socket(self, prefix: str, suffix: str) -> Path:
        (self.directory / "dpdk" / prefix).mkdir(parents=True, exist_ok=True)
        return self.directory / "dpdk" / prefix / (SOCKET + suffix)

    def start(self, prefix: str = "a", *options: str, suffix: str = "", **settings: Any) -> Uroce:
        """`uroce --pair`, which uroce-stat finds under that prefix."""
        return self.adopt(prefix, Uroce("--pair", *options, **settings), suffix)

    def adopt(self, prefix: str, uroce: Uroce, suffix: str = "") -> Uroce:
        """It ends with the site."""
        self._stack.enter_context(uroce)
        self._socket(prefix, suffix).unlink(missing_ok=True)
        self._socket(prefix, suffix).symlink_to(uroce.directory / "dpdk" / uroce.prefix / SOCKET)
        return uroce

    def fake(self, prefix: str = "fake", suffix: str = "") -> Fake:
        fake = Fake(self._socket(prefix, suffix))
        self._stack.callback(fake.close)
        return fake

    def run(self, words: str, *more: object, **settings: Any) -> subprocess.CompletedProcess[str]:
        return subprocess.run([STAT, *words.split(), *map(str, more)], env=self.environment,
                              capture_output=True, text=True, timeout=PATIENCE, **settings)

    def text(self, words: str, *more: object, **settings: Any) -> str:
        """The output of a command that must succeed without a complaint."""
        result = self.run(words, *more, **settings)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, words: str, *more: object) -> Any:
        return json.loads(self.text(f"-j {words}", *more))

    def refusal(self, words: str, *more: object) -> str:
        """The one line of a command that must fail."""
        result = self.run(words, *more)
        assert result.returncode == 1 and result.stderr.count("\n") == 1, result
        return result.stderr


@contextmanager
def new_site() -> Iterator[Site]:
    with tempfile.TemporaryDirectory(prefix="stat-") as directory, ExitStack() as stack:
        yield Site(Path(directory), stack)
