# SPDX-License-Identifier: BSD-3-Clause
"""Runs perftest on rxe and on the local device, each with both ends in one emulated guest."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager

from harness import BUILD, UROCE_RUN
from interop.guest import Guest, booted_guest, output_of

from . import perftest
from .cases import LARGE, SMALL
from .traffic import Traffic
from .trial import TIMEOUT, Case, Fixtures, Trial

SECTION = "emulated"
LIBRARY = BUILD / "lib/verbs/liburoce-verbs.so"
# On Linux 6.1, rxe works only in the first network namespace, so both ends of the veth are there.
JOIN_TWO_RXES = """
    ip link add v0 mtu 4200 type veth peer name v1 mtu 4200
    for n in 0 1; do
        ip address add 192.0.2.$((129 + n))/30 dev v$n
        ip link set v$n up
        echo 1 >/proc/sys/net/ipv4/conf/v$n/accept_local
        rdma link add rxe$((n + 1)) type rxe netdev v$n
    done
"""
# With perftest's default ACK timeout, an emulated rxe retransmits though nothing is lost.
OPTIONS = ["-x", "1", "-u", "20"]
COUNTS = {SMALL: 10_000, LARGE: 1000, Traffic("pingpong"): 2000}


@contextmanager
def prepared_guest() -> Iterator[Guest]:
    """A guest with uroce-run in its own /tmp, since reading the host's files is slow."""
    os.environ.update(RXE_PEER_CPUS="2", RXE_PEER_MEM="2048")
    with booted_guest("linux-image-amd64") as guest:
        script = JOIN_TWO_RXES
        for path in UROCE_RUN, LIBRARY:
            script += f"install -D {guest.share(path)} /tmp/{path.relative_to(BUILD)}\n"
        output_of(*guest.inside, "sh", "-ec", script, timeout=TIMEOUT)
        yield guest


def measure(fixtures: Fixtures, on_rxe: bool, traffic: Traffic) -> float:
    guest = fixtures.shared(prepared_guest)

    def end(cpu: int) -> str:
        under = [] if on_rxe else [f"/tmp/{UROCE_RUN.relative_to(BUILD)}"]
        return shlex.join(["taskset", "-c", str(cpu), *under,
                           *perftest.command(traffic, COUNTS[traffic]), *OPTIONS,
                           "-d", f"rxe{cpu + 1}" if on_rxe else "uroce0"])

    script = f"""
        export UROCE_RUNTIME_DIR=/tmp/local
        {end(1)} >/dev/null &
        until grep -qs ':{perftest.PORT:04X} 0*:0000 0A' /proc/net/tcp /proc/net/tcp6; do
            kill -0 $!
            sleep 0.05
        done
        {end(0)} 127.0.0.1
        wait $!
    """
    return perftest.cost_from(
        traffic, lambda: output_of(*guest.inside, "sh", "-ec", script, timeout=TIMEOUT))


CASES = [Case(SECTION, traffic.label, traffic.metric,
              {"perftest": [Trial(measure, (False, traffic))]},
              {"rxe": [Trial(measure, (True, traffic))]}, is_short=True)
         for traffic in COUNTS]
