# SPDX-License-Identifier: BSD-3-Clause
"""Ways to reach into a running uroce: its console, its wire, and a build with preset counters."""

import itertools
import json
import os
import shlex
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness import BUILD, Namespace, Uroce, eventually

from .support import FAR, wait_for_messages

# An ACK timeout of 4 s, so that a busy machine causes no retransmission.
PATIENT = 20
SEND = """
import socket, sys
interface, frame, count = sys.argv[1:]
with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as wire:
    wire.bind((interface, 0))
    for _ in range(int(count)):
        wire.send(bytes.fromhex(frame))
"""


def rigged(**settings: object) -> list[str]:
    """The `enter` of a Uroce that is uroce-rigged instead. rigged.c has the settings."""
    program = shlex.quote(str(BUILD / "test" / "system" / "uroce-rigged"))
    return ["env", *(f"{name}={value}" for name, value in settings.items()),
            "sh", "-c", f'exec {program} "$@"']


class Console:
    """A uroce whose console reads a pipe, while telemetry goes on answering."""

    def __init__(self, start: Callable[..., Uroce], pipe: Path, *options: object,
                 program: list[str] | None = None, ports: Sequence[str] = ("--pair",)) -> None:
        os.mkfifo(pipe)
        self._pipe = pipe
        self._marks = itertools.count()
        # Opened for writing too, the pipe never ends.
        redirect = ["sh", "-c", 'exec "$@" <>"$0"', str(pipe)]
        self.uroce = start(*ports, "-i", *options, enter=[*redirect, *(program or [])])

    def text(self, line: str) -> str:
        """What a command prints. An unknown one after it shows in the log when it has ended."""
        mark, before = f"mark{next(self._marks)}'", self.uroce.output
        self._pipe.write_text(f"{line}\n{mark[:-1]}\n")
        eventually(lambda: mark in self.uroce.log + self.uroce.output, f"`{line}` to end")
        printed = self.uroce.output[len(before):].splitlines(keepends=True)
        return "".join(line for line in printed if mark not in line)

    def reply(self, line: str) -> Any:
        """With --json."""
        return json.loads(self.text(line))


def start_load(uroce: Uroce, **keys: object) -> int:
    """Writes of 64 bytes until the flow is deleted."""
    flow = uroce.start_flow(FAR, "write", "uroce0", timeout=PATIENT, **keys)
    wait_for_messages(uroce, flow)
    return flow


def wait_for_more(uroce: Uroce, name: str, device: str = "uroce0", **keys: object) -> None:
    before = uroce.stats(device, **keys)[name]
    eventually(lambda: uroce.stats(device, **keys)[name] > before, f"{name} to rise")


def send_frames(namespace: Namespace, interface: str, frame: bytes, count: int) -> None:
    namespace.run(sys.executable, "-IS", "-c", SEND, interface, frame.hex(), count)


@contextmanager
def frozen(uroce: Uroce) -> Iterator[None]:
    """No thread of the process runs meanwhile."""
    uroce.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, uroce.process.pid, os.WSTOPPED)
        yield
    finally:
        uroce.process.send_signal(signal.SIGCONT)
