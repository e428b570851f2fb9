# SPDX-License-Identifier: BSD-3-Clause
"""What a contender is to the rest of the benchmark."""

import os
from collections.abc import Callable
from dataclasses import dataclass

from .cases import Case

# One for each end.
CPUS = sorted(os.sched_getaffinity(0))[:2]
TIMEOUT = 60


@dataclass(frozen=True)
class Trial:
    """One way to run a case. Cases that ask for equal trials share their runs."""

    variant: str
    measure: Callable[..., float]  # returns a cost: see Metric
    arguments: tuple[object, ...]


# Gives the trials of a case, of which the best counts; none if the case does not apply.
Contender = Callable[[Case], list[Trial]]
