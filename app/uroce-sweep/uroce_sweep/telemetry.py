# SPDX-License-Identifier: BSD-3-Clause
"""Finds the telemetry socket of a running uroce, and asks it."""

import json
import os
import socket
from pathlib import Path
from typing import Any

from . import Failure

SOCKET = "dpdk_telemetry.v2"
TIMEOUT_SECONDS = 15
GREETING_BYTES = 1024


def directories() -> list[Path]:
    """Where uroce may have put its prefix, as doc/telemetry.md describes."""
    if "RUNTIME_DIRECTORY" in os.environ:
        return [Path(os.environ["RUNTIME_DIRECTORY"], "dpdk")]
    usual = "/var/run" if os.getuid() == 0 else os.environ.get("XDG_RUNTIME_DIR", "/tmp")
    return [Path(usual, "dpdk"), Path(f"/tmp/uroce-{os.geteuid()}", "dpdk")]


def find_socket(instance: str) -> Path:
    """`instance` is an EAL file prefix, or the path of a socket."""
    if "/" in instance:
        return Path(instance).resolve()
    # In another user's directory, that user could answer as uroce.
    found = [path for directory in directories() for path in sorted(directory.glob(f"*/{SOCKET}"))
             if os.geteuid() in (0, path.parent.stat().st_uid)]
    for path in found:
        if path.parent.name == instance:
            return path.resolve()
    others = ", ".join(repr(path.parent.name) for path in found) or "none"
    raise Failure(f"no uroce has the file prefix {instance!r}: {directories()[0]} has {others}")


class Instance:
    """A connection to one uroce process."""

    def __init__(self, name: str, path: Path) -> None:
        self.name = name
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self._socket.settimeout(TIMEOUT_SECONDS)
        try:
            self._socket.connect(str(path))
            self._reply_bytes = int(json.loads(self._socket.recv(GREETING_BYTES))["max_output_len"])
        except OSError as error:
            raise Failure(f"can't connect to {path}: {error.strerror or error}. "
                          "Is that uroce still running?") from error
        except (ValueError, KeyError, TypeError) as error:
            raise Failure(f"{path} is no telemetry socket, or has too many clients") from error

    def close(self) -> None:
        self._socket.close()

    def ask(self, path: str, /, *words: object, **keys: object) -> Any:
        """Returns the reply to a request, which has the words and then KEY=VALUE pairs."""
        parts = [path, *map(str, words), *(f"{key}={value}" for key, value in keys.items())]
        try:
            self._socket.send(os.fsencode(",".join(parts)))
            data = self._socket.recv(self._reply_bytes)
        except OSError as error:
            # A late reply would pass for that of the next request.
            self.close()
            raise Failure(f"{self.name} has stopped answering") from error
        if not data:
            raise Failure(f"{self.name} has stopped answering")
        [reply] = json.loads(data).values()
        if reply is None:
            raise Failure(f"{self.name} has no {path}: it must be the program uroce, "
                          "of this version")
        if isinstance(reply, dict) and "error" in reply:
            raise Failure(f"{self.name}: {reply['error']}")
        return reply
