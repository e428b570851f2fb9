# SPDX-License-Identifier: BSD-3-Clause
"""Runs one scenario of peer/scenarios.c between uroce and rxe."""

import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from harness import BUILD, af_packet, eal_options, eventually
from harness.waiting import PATIENCE

from .capture import capturing
from .guest import GUEST_ADDR, TAP, Counters, Guest

UROCE_ADDR = "192.0.2.1"
ADDRS = {"uroce": UROCE_ADDR, "rxe": GUEST_ADDR}
OTHER = {"uroce": "rxe", "rxe": "uroce"}
PROGRAMS = {"uroce": BUILD / "test/interop/peer-uroce", "rxe": BUILD / "test/interop/peer-verbs"}
LINK_MTUS = {1024: 1500, 4096: 4200}
# Longer than a peer's own patience, since its message says more than ours could.
SCENARIO_TIMEOUT = 120


@dataclass(frozen=True)
class Plan:
    """Each role is "uroce" or "rxe"."""

    scenario: str
    connector: str
    requester: str
    disconnector: str
    mtu: int = 1024

    def arguments(self, side: str) -> list[str]:
        roles = {f"--connect={ADDRS[OTHER[side]]}": self.connector,
                 "--requester": self.requester, "--disconnect": self.disconnector}
        return [f"--addr={ADDRS[side]}", f"--link-mtu={LINK_MTUS[self.mtu]}",
                *(option for option, who in roles.items() if who == side), self.scenario]


@dataclass(frozen=True)
class Outcome:
    increases: dict[str, Counters]  # by side
    pcap: Path


class Peer:
    """One side's process. Its output stays in `directory`, and a failed test shows its errors."""

    def __init__(self, side: str, command: list[str], directory: Path) -> None:
        self._side = side
        self._output = directory / f"{side}.out"
        with self._output.open("w") as output:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output)

    def has_said(self, word: str) -> bool:
        assert self._process.poll() in (None, 0), f"the {self._side} side failed: see stderr"
        return word in self._output.read_text().splitlines()

    def finish(self) -> Counters:
        """Lets it exit, and returns the counters that it printed."""
        self._process.communicate(timeout=PATIENCE)
        assert self.has_said("done")
        lines = self._output.read_text().partition("done\n")[2].splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}

    def close(self) -> None:
        # Not SIGKILL: rxe-peer passes this on to the guest.
        self._process.terminate()
        self._process.wait()


def launcher(guest: Guest, side: str) -> list[str]:
    if side == "rxe":
        return [*guest.inside, guest.share(PROGRAMS[side])]
    # A frame that bypasses the queueing discipline bypasses captures too.
    return [*guest.beside, str(PROGRAMS[side]), *eal_options(guest.namespace), "--no-telemetry",
            f"--vdev={af_packet(TAP)},qdisc_bypass=0", "--"]


def run_plan(guest: Guest, plan: Plan, directory: Path) -> Outcome:
    pcap = directory / "tap.pcap"
    peers: dict[str, Peer] = {}
    # rxe takes its RoCE MTU from the link. With no neighbours, it needs our answer to ARP.
    before = guest.counters_after(
        f"ip link set eth0 mtu {LINK_MTUS[plan.mtu]}; ip neighbour flush dev eth0")
    with capturing(guest.namespace, TAP, pcap), ExitStack() as processes:
        for side in (OTHER[plan.connector], plan.connector):
            peers[side] = Peer(side, launcher(guest, side) + plan.arguments(side), directory)
            processes.callback(peers[side].close)
            eventually(lambda: peers[side].has_said("ready"), f"the {side} side to start")
        eventually(lambda: all([peer.has_said("done") for peer in peers.values()]),
                   plan.scenario, SCENARIO_TIMEOUT)
        peers["rxe"].finish()
        # The link keeps order, so after the echo no packet is on its way in either direction.
        after = guest.counters_after(f"busybox ping -c 1 -W 20 {UROCE_ADDR}")
        ours = peers["uroce"].finish()
    theirs = {name: after[name] - before[name] for name in after}
    return Outcome({"uroce": ours, "rxe": theirs}, pcap)
