# SPDX-License-Identifier: BSD-3-Clause
"""A runtime directory for uroce-stat to search, with real and fake instances of uroce."""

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

from harness import UROCE_STAT, Uroce
from harness.waiting import TIMEOUT


SOCKET = "dpdk_telemetry.v2"
PAGE_ITEMS = 250


class FakeInstance:
    """A telemetry socket that answers from `replies`.

    For each request, `replies` has a value, raw bytes, or a threading.Event to wait for.
    """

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
        """Stops serving, and leaves the socket's file behind."""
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


class PagedReplies(dict[str, Any]):
    """`replies` for a FakeInstance that answers `request` with `items`, cut into pages."""

    def __init__(self, others: dict[str, Any], items: dict[int, Any], request: str) -> None:
        super().__init__(others)
        self.pop(request, None)
        self.listed, self.last, self.request = items, max(items), request

    def get(self, request: str, default: Any = None) -> Any:
        head, _, start = request.partition(",from=")
        if request in self or head != self.request:
            return super().get(request, default)
        first = int(start or 0)
        end = first + PAGE_ITEMS
        items = {number: self.listed[number] for number in range(first, end)
                 if number in self.listed}
        return {"items": items, **({"next": end} if end <= self.last else {})}


class RuntimeDir:
    """Starts instances in `directory`, and runs uroce-stat on them."""

    def __init__(self, directory: Path, stack: ExitStack) -> None:
        self.directory = directory
        self.environment = {**os.environ, "RUNTIME_DIRECTORY": str(directory)}
        self._stack = stack

    def _socket(self, prefix: str, suffix: str) -> Path:
        (self.directory / "dpdk" / prefix).mkdir(parents=True, exist_ok=True)
        return self.directory / "dpdk" / prefix / (SOCKET + suffix)

    def start(self, prefix: str = "a", *options: str, suffix: str = "", **settings: Any) -> Uroce:
        """Starts `uroce --pair`, which uroce-stat finds under the file prefix `prefix`."""
        return self.adopt(prefix, Uroce("--pair", *options, **settings), suffix)

    def adopt(self, prefix: str, uroce: Uroce, suffix: str = "") -> Uroce:
        """Makes `uroce` an instance of this directory, and ends it with the directory."""
        self._stack.enter_context(uroce)
        self._socket(prefix, suffix).unlink(missing_ok=True)
        self._socket(prefix, suffix).symlink_to(uroce.directory / "dpdk" / uroce.prefix / SOCKET)
        return uroce

    def fake(self, prefix: str = "fake", suffix: str = "") -> FakeInstance:
        fake = FakeInstance(self._socket(prefix, suffix))
        self._stack.callback(fake.close)
        return fake

    def run(self, words: str, *more: object, **settings: Any) -> subprocess.CompletedProcess[str]:
        return subprocess.run([UROCE_STAT, *words.split(), *map(str, more)], env=self.environment,
                              capture_output=True, text=True, timeout=TIMEOUT, **settings)

    def text(self, words: str, *more: object, **settings: Any) -> str:
        """The output of a uroce-stat command that must succeed, with nothing on stderr."""
        result = self.run(words, *more, **settings)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout

    def json(self, words: str, *more: object) -> Any:
        return json.loads(self.text(f"-j {words}", *more))

    def refusal(self, words: str, *more: object) -> str:
        """The one line on stderr of a uroce-stat command that must fail."""
        result = self.run(words, *more)
        assert result.returncode == 1 and result.stderr.count("\n") == 1, result
        return result.stderr


@contextmanager
def new_rundir() -> Iterator[RuntimeDir]:
    with tempfile.TemporaryDirectory(prefix="stat-") as directory, ExitStack() as stack:
        yield RuntimeDir(Path(directory), stack)
