# SPDX-License-Identifier: BSD-3-Clause
"""What the Python tests and the benchmark share: uroce processes, and networks to run them on."""

from .namespace import Namespace
from .paths import BUILD, PROGRAM, SOURCE
from .process import Uroce, af_packet, eal_options, memif
from .telemetry import CommandError, Telemetry
from .verbs import UROCE_RUN, UROCE_STAT, LocalDevice, Program
from .waiting import eventually

__all__ = [
    "BUILD",
    "PROGRAM",
    "SOURCE",
    "UROCE_RUN",
    "UROCE_STAT",
    "CommandError",
    "LocalDevice",
    "Namespace",
    "Program",
    "Telemetry",
    "Uroce",
    "af_packet",
    "eal_options",
    "eventually",
    "memif",
]
