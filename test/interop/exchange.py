# SPDX-License-Identifier: BSD-3-Clause
"""Runs scenarios of peer/scenarios.c between uroce and rxe."""

import json
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from harness import BUILD, UROCE_RUN, LocalDevice, af_packet, eal_options, eventually
from harness.waiting import TIMEOUT

from .capture import capturing
from .guest import GUEST_ADDRS, Counters, Guest, output_of
from .link import INTERFACES, OTHER, Losses, Rules, losses, one_percent, set_loss

ADDRS = {"uroce": {4: "192.0.2.1", 6: "2001:db8::1"}, "rxe": GUEST_ADDRS}
PROGRAMS = {"uroce": BUILD / "test/interop/peer-uroce", "rxe": BUILD / "test/interop/peer-verbs"}
LINK_MTUS = {1024: 1500, 4096: 4200}
# Longer than the peer programs' own timeout, because their message says more than ours could.
SCENARIO_TIMEOUT = 120
PCAP = "responder.pcap"


@dataclass(frozen=True)
class Plan:
    """The scenarios of one run, and the side, "uroce" or "rxe", that has each role."""

    scenarios: tuple[str, ...]
    connector: str
    requester: str
    disconnector: str
    mtu: int = 1024
    ip_version: int = 4
    lossy: bool = False
    over_udp: bool = False  # uroce's side is a verbs program under `uroce-run --net`

    def addr(self, side: str) -> str:
        return ADDRS[side][self.ip_version]

    def dscp(self, scenario: str) -> int:
        """The DSCP of the scenario's QPs. The first scenario shares its DSCP with the CM."""
        return self.scenarios.index(scenario)

    def arguments(self, side: str) -> list[str]:
        flags = {"--connect": self.connector == side, "--requester": self.requester == side,
                 "--disconnect": self.disconnector == side, "--lossy": self.lossy}
        return [f"--addr={self.addr(side)}", f"--peer={self.addr(OTHER[side])}",
                f"--link-mtu={LINK_MTUS[self.mtu]}", *filter(flags.get, flags), *self.scenarios]


@dataclass(frozen=True)
class Outcome:
    plan: Plan
    increases: dict[str, Counters]  # by side
    lost: Losses
    delivered: dict[int, int]  # UC and UD completions at the responder, by DSCP
    flushed: int  # rxe's sends that arrived, but were flushed when it refused a key
    pcap: Path  # taken at the responder's end of the link


class Peer:
    """One side's process. Its stdout stays in `directory`, and a failed test shows its stderr."""

    def __init__(self, side: str, command: list[str], directory: Path) -> None:
        self._side = side
        self._output = directory / f"{side}.out"
        with self._output.open("w") as output:
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output)

    def times_printed(self, word: str) -> int:
        """How many lines of the output are `word`."""
        assert self._process.poll() in (None, 0), f"the {self._side} side failed: see stderr"
        return self._output.read_text().splitlines().count(word)

    def deliveries(self) -> dict[int, int]:
        lines = map(str.split, self._output.read_text().splitlines())
        return {int(line[1]): int(line[2]) for line in lines if line[0] == "delivered"}

    def finish(self) -> Counters:
        """Lets the process exit, and returns the counters that the process printed."""
        self._process.communicate(timeout=TIMEOUT)
        assert self.times_printed("done")
        lines = self._output.read_text().partition("done\n")[2].splitlines()
        return {name: int(value) for name, value in map(str.split, lines)}

    def close(self) -> None:
        # rxe-peer passes SIGTERM on to the guest, and could not do that with SIGKILL.
        self._process.terminate()
        self._process.wait()


@contextmanager
def host_with_address(guest: Guest, address: str) -> Iterator[None]:
    """Gives uroce's address to the host's kernel, which then sends whole packets, as on a wire."""
    ip, interface = ["ip", "-n", guest.namespace], INTERFACES["uroce"]
    words = [f"{address}/64", "dev", interface, "nodad"] if ":" in address else [
        f"{address}/24", "dev", interface]
    output_of(*ip, "link", "set", interface, "gso_max_segs", "1")
    output_of(*ip, "address", "add", *words)
    try:
        yield
    finally:
        output_of(*ip, "address", "delete", *words[:3])
        if ":" in address:
            # The kernel would repeat its MLD report in the next test, from uroce's MAC address.
            setting = f"/proc/sys/net/ipv6/conf/{interface}/disable_ipv6"
            output_of(*guest.beside, "sh", "-ec", f"echo 1 >{setting}; echo 0 >{setting}")


def launcher(guest: Guest, side: str, *variables: str) -> list[str]:
    if side == "rxe":
        return [*guest.inside, "env", *variables, guest.share(PROGRAMS[side])]
    # A frame that bypasses the queueing discipline bypasses captures too.
    return [*guest.beside, "env", *variables, str(PROGRAMS[side]), *eal_options(guest.namespace),
            "--no-telemetry", f"--vdev={af_packet(INTERFACES[side])},qdisc_bypass=0", "--"]


@cache
def unsupported_scenarios(guest: Guest) -> dict[str, str]:
    """The scenarios that the guest can't run, each with the reason."""
    lines = output_of(*launcher(guest, "rxe"), "--lacks").splitlines()
    return dict(line.split(maxsplit=1) for line in lines)


def run_plan(guest: Guest, plan: Plan, directory: Path, loss: Rules | None = None,
             variables: dict[str, list[str]] | None = None) -> Outcome:
    """Runs both sides, each with its `variables` of the form NAME=VALUE.

    A lossy plan loses 1% of the packets, unless `loss` has other rules.
    """
    pcap = directory / PCAP
    peers: dict[str, Peer] = {}
    variables = variables or {}
    lossy_dscps = len(plan.scenarios) if plan.lossy else 0
    set_loss(guest, one_percent(plan.ip_version, lossy_dscps, repr(plan)) if loss is None else loss)
    # rxe takes its RoCE MTU from the link. With its neighbours flushed, rxe needs uroce's answer to
    # ARP or to neighbour discovery.
    before = guest.counters_after(
        f"ip link set eth0 mtu {LINK_MTUS[plan.mtu]}; ip neighbour flush dev eth0")
    tapped = INTERFACES[OTHER[plan.requester]]
    with ExitStack() as processes:
        launchers = {side: launcher(guest, side, *variables.get(side, [])) for side in OTHER}
        if plan.over_udp:
            processes.enter_context(host_with_address(guest, plan.addr("uroce")))
            device = processes.enter_context(LocalDevice())
            launchers["uroce"] = [
                *guest.beside, "env", *variables.get("uroce", []),
                f"UROCE_RUNTIME_DIR={device.directory}",
                f"RUNTIME_DIRECTORY={device.directory}", str(UROCE_RUN),
                f"--net={plan.addr('uroce')}", f"--mtu={LINK_MTUS[plan.mtu]}", str(PROGRAMS["rxe"])]
        processes.enter_context(capturing(guest.namespace, tapped, pcap))
        for side in (OTHER[plan.connector], plan.connector):
            peers[side] = Peer(side, launchers[side] + plan.arguments(side), directory)
            processes.callback(peers[side].close)
            eventually(lambda: peers[side].times_printed("ready"), f"the {side} side to start")
        eventually(lambda: all([peer.times_printed("done") for peer in peers.values()]),
                   ", ".join(plan.scenarios), SCENARIO_TIMEOUT)
        peers["rxe"].finish()
        # The link keeps order, so after the echo no packet is in flight in either direction.
        after = guest.counters_after(f"busybox ping -c 1 -W 20 {plan.addr('uroce')}")
        ours = peers["uroce"].finish()
        if plan.over_udp:
            ours = json.loads(device.stat("-f", plan.addr("uroce"), "-j", "cmd",
                                          "/rdma/stats,uroce0"))
    theirs = {name: after[name] - before[name] for name in after}
    return Outcome(plan, {"uroce": ours, "rxe": theirs}, losses(guest),
                   peers[OTHER[plan.requester]].deliveries(), peers["rxe"].times_printed("flushed"),
                   pcap)
