# SPDX-License-Identifier: BSD-3-Clause
"""rstream over rsockets on the local device, beside its own TCP mode on loopback."""

from harness import LocalDevice, Namespace

from .traffic import count_for, size_label
from .trial import CPUS, KIB, MIB, TIMEOUT, Case, Fixtures, Trial, gigabits

PORT = 7471
RUN_SECONDS = 0.1
SIZES = [4 * KIB, 64 * KIB, MIB]


def measure(fixtures: Fixtures, size: int, over_tcp: bool) -> float:
    words = ["rstream", "-S", size, "-C", count_for(RUN_SECONDS, size, 2000, 8), "-I", 1,
             *(["-T", "sockets"] if over_tcp else [])]
    with LocalDevice(fixtures.shared(Namespace).enter) as device:
        server = device.serve("taskset", "-c", CPUS[-1], *words, port=PORT if over_tcp else None)
        client = device.start("taskset", "-c", CPUS[0], *words, "-s", device.address)
        output = client.wait(timeout=TIMEOUT)
        server.wait()
    # The last two columns are Gb/s and microseconds a transfer. The first has more digits.
    return size * 8e-9 / float(output.split()[-2])


CASES = [Case("rsockets", size_label(size), gigabits(size),
              {"rstream": [Trial(measure, (size, False))]}, {"TCP": [Trial(measure, (size, True))]},
              is_short=True) for size in SIZES]
