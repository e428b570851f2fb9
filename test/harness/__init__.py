# SPDX-License-Identifier: BSD-3-Clause
"""What the Python tests and the benchmark share: uroce processes, and networks to run them on."""

from .namespace import Namespace
from .paths import BUILD, PROGRAM, SOURCE
from .process import Uroce, af_packet, eal_options
from .telemetry import CommandError, Telemetry
from .waiting import eventually

__all__ = [
    "BUILD",
    "PROGRAM",
    "SOURCE",
    "CommandError",
    "Namespace",
    "Telemetry",
    "Uroce",
    "af_packet",
    "eal_options",
    "eventually",
]
