# SPDX-License-Identifier: BSD-3-Clause
"""Types commands into the console of a running uroce."""

import itertools
import json
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from harness import Uroce, eventually


class Console:
    """A uroce whose console reads a pipe, while telemetry goes on answering."""

    def __init__(self, start: Callable[..., Uroce], pipe: Path, *options: object,
                 program: list[str] | None = None, ports: Sequence[str] = ("--pair",)) -> None:
        os.mkfifo(pipe)
        self._pipe = pipe
        self._marks = itertools.count()
        # The shell opens the pipe for writing too, so that the console never reads an end of file.
        redirect = ["sh", "-c", 'exec "$@" <>"$0"', str(pipe)]
        self.uroce = start(*ports, "-i", *options, enter=[*redirect, *(program or [])])

    def text(self, line: str) -> str:
        """Returns what the command `line` prints.

        An unknown command follows `line`, and its error shows that `line` has ended.
        """
        mark, before = f"mark{next(self._marks)}'", self.uroce.output
        self._pipe.write_text(f"{line}\n{mark[:-1]}\n")
        eventually(lambda: mark in self.uroce.log + self.uroce.output, f"`{line}` to end")
        printed = self.uroce.output[len(before):].splitlines(keepends=True)
        return "".join(line for line in printed if mark not in line)

    def reply(self, line: str) -> Any:
        """Returns the reply to the command `line`, on a console that was started with --json."""
        return json.loads(self.text(line))
