# SPDX-License-Identifier: BSD-3-Clause
"""What is measured, by whom, and in which unit."""

import os
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

# One CPU for each end.
CPUS = sorted(os.sched_getaffinity(0))[:2]
TIMEOUT = 60
KIB = 1 << 10
MIB = 1 << 20
GIB = 1 << 30


def number(value: float) -> str:
    for least, digits in (100, 0), (10, 1), (0.1, 2):
        if value >= least:
            return f"{value:.{digits}f}"
    return f"{value:.4f}"


class Fixtures(ExitStack):
    """The processes and namespaces that the runs of a section share."""

    def __init__(self) -> None:
        super().__init__()
        self._opened: dict[object, Any] = {}

    def shared(self, opener: Callable[..., AbstractContextManager[T]], *arguments: object) -> T:
        if (opener, arguments) not in self._opened:
            self._opened[opener, arguments] = self.enter_context(opener(*arguments))
        opened: T = self._opened[opener, arguments]
        return opened

    def close(self) -> None:
        self._opened.clear()
        super().close()


@dataclass(frozen=True)
class Trial:
    """One way to run a case. Neighbouring cases that ask for equal trials share their runs."""

    measure: Callable[..., float]  # given a Fixtures and the arguments, returns a cost
    arguments: tuple[object, ...] = ()
    variant: str = ""


@dataclass(frozen=True)
class Metric:
    """A way to show a cost. Less is always better; for traffic, it is mean seconds a message."""

    unit: str
    from_cost: Callable[[float], float]


MICROSECONDS = Metric("us", lambda cost: cost * 1e6)
MILLISECONDS = Metric("ms", lambda cost: cost * 1e3)
MILLIONS_A_SECOND = Metric("M/s", lambda cost: 1e-6 / cost)
THOUSANDS_A_SECOND = Metric("k/s", lambda cost: 1e-3 / cost)


def gigabits(size: int) -> Metric:
    return Metric("Gb/s", lambda cost: size * 8e-9 / cost)


# The contenders by name, each with its variants, of which the best counts.
Contenders = Mapping[str, list[Trial]]


@dataclass(frozen=True)
class Case:
    section: str
    label: str
    metric: Metric
    subjects: Contenders
    baselines: Contenders = field(default_factory=dict)
    is_short: bool = False  # in the short form
    x: int | None = None  # its place, if its section is an axis

    @property
    def name(self) -> str:
        return f"{self.section}: {self.label}"
