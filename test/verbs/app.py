# SPDX-License-Identifier: BSD-3-Clause
"""Drives pyverbs_app.py, a verbs program that runs one line of Python at a time."""

import json
import os
import signal
from pathlib import Path
from typing import Any

from harness import LocalDevice


class VerbsApp:
    """A running pyverbs_app.py. `options` go before the program, after uroce-run."""

    def __init__(self, device: LocalDevice, *options: str) -> None:
        self.program = device.start(*options, "/usr/bin/python3",
                                    Path(__file__).with_name("pyverbs_app.py"))
        self.pid = self.program.pid
        self._lines = 0
        self.qpn = self.do("qp.qp_num")

    def do(self, line: str) -> Any:
        """Evaluates `line` as an attribute of the program's App, and returns the value."""
        mark = f"[{self._lines}, "
        self._lines += 1
        assert self.program.process.stdin is not None
        os.write(self.program.process.stdin.fileno(), f"{line}\n".encode())
        self.program.await_output(mark)
        return json.loads(self.program.output.splitlines()[-1])[1]

    def stop(self) -> None:
        os.kill(self.pid, signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)

    def kill(self) -> None:
        os.kill(self.pid, signal.SIGKILL)
        self.program.process.wait()
