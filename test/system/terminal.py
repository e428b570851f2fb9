# SPDX-License-Identifier: BSD-3-Clause
"""Runs an interactive program on a pseudo-terminal."""

import os
import pty
import re
import select
import subprocess
import termios
from collections.abc import Mapping, Sequence
from contextlib import suppress

from harness import eventually

PROMPT = "uroce> "


class Terminal:
    """An 80-column terminal on which `command` runs. A context manager."""

    def __init__(self, command: Sequence[object], environment: Mapping[str, str]) -> None:
        self._master, self._slave = pty.openpty()
        self.resize(80)
        self._modes = termios.tcgetattr(self._slave)
        self._unread = ""
        # With --ctty, Ctrl-C is a signal wherever the program leaves the terminal's ISIG on.
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *map(str, command)], env=environment,
            stdin=self._slave, stdout=self._slave, stderr=self._slave)

    def __enter__(self) -> "Terminal":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._master)
        os.close(self._slave)

    def resize(self, columns: int) -> None:
        termios.tcsetwinsize(self._slave, (24, columns))

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def _search(self, pattern: str) -> re.Match[str] | None:
        while select.select([self._master], [], [], 0)[0]:
            self._unread += os.read(self._master, 65536).decode(errors="replace")
        return re.search(pattern, self._unread)

    def expect(self, pattern: str) -> str:
        """Waits for `pattern`, and returns the output up to the end of the match."""
        with suppress(TimeoutError):  # the assertion below shows the screen
            eventually(lambda: self._search(pattern), pattern)
        found = self._search(pattern)
        assert found, f"no {pattern!r} in {self._unread!r}"
        seen, self._unread = self._unread[:found.end()], self._unread[found.end():]
        return seen

    def enter(self, keys: str) -> str:
        """Types a line at uroce's prompt, and returns the output before the next prompt."""
        self.type(keys + "\r")
        self.expect("\n")
        return self.expect(PROMPT).removesuffix(PROMPT)

    def has_original_modes(self) -> bool:
        return termios.tcgetattr(self._slave) == self._modes
