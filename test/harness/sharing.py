# SPDX-License-Identifier: BSD-3-Clause
"""A `uroce --share`, and the verbs programs that use it through `uroce-run --via`."""
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

from .process import Uroce
from .verbs import LocalDevice

PREFIX = "shared"


class SharedHost(LocalDevice):
    """Its programs get --via. `share` starts the application, which may be done again."""

    def __init__(self, enter: Sequence[str], address: str) -> None:
        super().__init__(enter, address, ["--via", PREFIX])
        self._application_enter = [*enter, "env", f"UROCE_RUNTIME_DIR={self.directory}"]
        self._applications = ExitStack()

    def __exit__(self, *exception: object) -> None:
        try:
            self._programs.close()
            self._applications.close()
        finally:
            super().__exit__(*exception)

    def share(self, *options: object, **settings: Any) -> Uroce:
        self.uroce = self._applications.enter_context(Uroce(
            "--share", *options, enter=self._application_enter, prefix=PREFIX, **settings))
        return self.uroce

    def qp_count(self) -> int:
        return len(self.uroce.qps())
