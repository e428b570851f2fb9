# SPDX-License-Identifier: BSD-3-Clause
"""The link between the two sides: nftables passes frames between the guest's tap and uroce's veth,
and loses some on request."""

import json
import random
from collections.abc import Iterator

from .guest import TAP, Guest, output_of

INTERFACES = {"uroce": "uroce0", "rxe": TAP}
# Where each side's frames enter the link.
ENTRANCES = {"uroce": "wire0", "rxe": TAP}
OTHER = {"uroce": "rxe", "rxe": "uroce"}
LARGEST_MTU = "4200"
NOT_FOR_QP1 = "@th,104,24 != 1"
# The scenario with the fewest packets has more than this in each direction.
FIRST_LOSS_WITHIN = 30

Losses = dict[tuple[str, int], int]  # by sender and DSCP


def create_link(guest: Guest) -> None:
    ip = ["ip", "-n", guest.namespace, "link"]
    output_of(*ip, "add", INTERFACES["uroce"], "type", "veth", "peer", "name", ENTRANCES["uroce"])
    for interface in (INTERFACES["uroce"], ENTRANCES["uroce"]):
        # Without a link-local address, the host sends nothing of its own.
        output_of(*ip, "set", interface, "addrgenmode", "none", "mtu", LARGEST_MTU)
        output_of(*ip, "set", interface, "up")


def loss_rules(side: str, family: str, dscps: int, dice: random.Random) -> Iterator[str]:
    """Each DSCP loses one packet at a random place in every hundred."""
    for dscp in range(dscps):
        places = [dice.randrange(FIRST_LOSS_WITHIN),
                  *(start + dice.randrange(100) for start in range(100, 1000, 100))]
        yield (f"{family} dscp {dscp} udp dport 4791 {NOT_FOR_QP1} numgen inc mod 1000 "
               f'{{ {", ".join(map(str, places))} }} counter drop comment "{side} {dscp}";')


def set_loss(guest: Guest, ip_version: int, dscps: int, seed: str) -> None:
    """Loses 1% of the packets of the first `dscps` DSCPs, in each direction."""
    dice = random.Random(seed)
    family = "ip" if ip_version == 4 else "ip6"
    chains = (f"chain {side} {{ type filter hook ingress device {entrance} priority 0; "
              f"{' '.join(loss_rules(side, family, dscps, dice))} "
              f"fwd to {ENTRANCES[OTHER[side]]}; }};" for side, entrance in ENTRANCES.items())
    output_of(*guest.beside, "nft", f"flush ruleset; table netdev link {{ {' '.join(chains)} }}")


def losses(guest: Guest) -> Losses:
    lost = {}
    for item in json.loads(output_of(*guest.beside, "nft", "-j", "list", "ruleset"))["nftables"]:
        if "comment" in item.get("rule", {}):
            side, dscp = item["rule"]["comment"].split()
            [counter] = (part["counter"] for part in item["rule"]["expr"] if "counter" in part)
            lost[side, int(dscp)] = counter["packets"]
    return lost
