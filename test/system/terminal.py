# SPDX-License-Identifier: BSD-3-Clause
"""uroce's console on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import termios
from contextlib import suppress
from pathlib import Path

from harness import PROGRAM, eal_options, eventually

PROMPT = "uroce> "


class Terminal:
    """An 80-column terminal with `uroce --pair -i` on it. Use it in a `with`."""

    def __init__(self, directory: Path) -> None:
        self._master, self._slave = pty.openpty()
        termios.tcsetwinsize(self._slave, (24, 80))
        self._modes = termios.tcgetattr(self._slave)
        self._unread = ""
        # As its controlling terminal, so that Ctrl-C is a signal where the console leaves it one.
        self.process = subprocess.Popen(
            ["setsid", "--ctty", str(PROGRAM), *eal_options("test"), "--no-telemetry", "--",
             "--pair", "-i"],
            stdin=self._slave, stdout=self._slave, stderr=self._slave,
            env={**os.environ, "TERM": "xterm", "RUNTIME_DIRECTORY": str(directory)})

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def _search(self, pattern: str) -> re.Match[str] | None:
        while select.select([self._master], [], [], 0)[0]:
            self._unread += os.read(self._master, 65536).decode(errors="replace")
        return re.search(pattern, self._unread)

    def expect(self, pattern: str) -> str:
        """Waits for the pattern, and returns the output up to its end."""
        with suppress(TimeoutError):  # the assertion below shows the screen
            eventually(lambda: self._search(pattern), pattern)
        found = self._search(pattern)
        assert found, f"no {pattern!r} in {self._unread!r}"
        seen, self._unread = self._unread[:found.end()], self._unread[found.end():]
        return seen

    def enter(self, keys: str) -> str:
        """Types a line at the prompt, and returns what lies between it and the next prompt."""
        self.type(keys + "\r")
        self.expect("\n")
        return self.expect(PROMPT).removesuffix(PROMPT)

    def is_as_it_was(self) -> bool:
        return termios.tcgetattr(self._slave) == self._modes
