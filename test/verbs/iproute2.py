# SPDX-License-Identifier: BSD-3-Clause
"""Runs iproute2's `rdma` under uroce-run: the one on the PATH, or that of $UROCE_TEST_RDMA."""

import json
import os
from collections.abc import Callable
from typing import Any

from harness import LocalDevice

RDMA = os.environ.get("UROCE_TEST_RDMA", "rdma")
LINK = "link uroce0/1"


class Rdma:
    """`options` are uroce-run's. `stat` runs uroce-stat on the same device."""

    def __init__(self, device: LocalDevice, *options: str,
                 stat: Callable[..., str] | None = None, **variables: str) -> None:
        self.device, self.options, self.variables = device, options, variables
        self.stat = stat or device.stat

    def command(self, command: str) -> list[str]:
        return [*self.options, RDMA, *command.split()]

    def text(self, command: str) -> str:
        return self.device.run(*self.command(command), **self.variables)

    def json(self, command: str) -> Any:
        return json.loads(self.text(f"-j {command}"))

    def error(self, command: str) -> str:
        program = self.device.start(*self.command(command), **self.variables)
        assert program.finish() != 0, program.output
        return program.output

    def summary(self) -> dict[str, int]:
        [counts] = self.json("resource show")
        return {kind: count for kind, count in counts.items() if not kind.startswith("if")}

    def statistic(self, command: str) -> Any:
        """Asserts that `rdma statistic` and uroce-stat print the same, and returns the JSON."""
        def stat(*options: str) -> str:
            return self.stat(*options, *command.split())

        pretty = stat("-p")
        assert self.text(f"-p statistic {command}") == pretty
        # 6.15 gives each counter a line even without -p.
        assert self.text(f"statistic {command}") in (stat(), pretty)
        listed = self.text(f"-j statistic {command}")
        assert (json.loads(listed, object_pairs_hook=list) ==
                json.loads(stat("-j"), object_pairs_hook=list))
        return json.loads(listed)
