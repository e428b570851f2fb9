# SPDX-License-Identifier: BSD-3-Clause
"""A client of DPDK's telemetry socket."""

import json
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .waiting import TIMEOUT

Reply = dict[str, Any]


class CommandError(Exception):
    """A command replied with an error; the text is uroce's."""


class Telemetry:
    """One connection, for one thread. A request has positional words, and then key=value pairs."""

    def __init__(self, path: Path) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(TIMEOUT)
        self._socket.connect(str(path))
        self._reply_limit = json.loads(self._socket.recv(1024))["max_output_len"]

    def close(self) -> None:
        self._socket.close()

    def request(self, text: bytes) -> Any:
        """Sends exactly these bytes, and returns the reply even if the reply is an error."""
        self._socket.send(text)
        data = self._socket.recv(self._reply_limit)
        if not data:
            raise ConnectionError(f"uroce hung up on {text!r}")
        [reply] = json.loads(data.decode()).values()
        return reply

    def ask(self, path: str, /, *words: object, **keys: object) -> Any:
        parts = [path, *map(str, words), *(f"{key}={value}" for key, value in keys.items())]
        reply = self.request(",".join(parts).encode())
        if reply is None:
            raise CommandError(f"{path} replied null")
        if isinstance(reply, dict) and "error" in reply:
            raise CommandError(reply["error"])
        return reply

    def pages(self, path: str, /, *words: object, **keys: object) -> Iterator[Reply]:
        """Each page of a reply, without its `next`."""
        while True:
            page = self.ask(path, *words, **keys)
            following = page.pop("next", None)
            yield page
            if following is None:
                return
            keys["from"] = following

    def items(self, path: str, /, *words: object, **keys: object) -> dict[str, Reply]:
        """The items of all pages of a list."""
        items: dict[str, Reply] = {}
        for page in self.pages(path, *words, **keys):
            repeated = items.keys() & page["items"].keys()
            assert not repeated, f"{path} lists {sorted(repeated)} twice"
            items.update(page["items"])
        return items

    def stats(self, device: str = "uroce0", **keys: object) -> dict[str, int]:
        pages = self.pages("/rdma/stats", device, **keys)
        return {name: value for page in pages for name, value in page.items()}
