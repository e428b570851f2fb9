# SPDX-License-Identifier: BSD-3-Clause
"""The link between uroce and rxe.

nftables forwards frames between the guest's tap and uroce's veth, and drops some on request.
"""

import json
import random
from itertools import product

from .guest import TAP, Guest, output_of

INTERFACES = {"uroce": "uroce0", "rxe": TAP}
# Where each side's frames enter the link.
INGRESS = {"uroce": "wire0", "rxe": TAP}
OTHER = {"uroce": "rxe", "rxe": "uroce"}
LARGEST_MTU = "4200"
# Fields after the IP header, as bit offsets and lengths.
PORT, OPCODE, DEST_QPN = (16, 16), (64, 8), (104, 24)
IP_HEADER_BITS = {4: 160, 6: 320}
ATOMIC_WRITE = 29
# The scenario with the fewest packets has more than this in each direction.
FIRST_LOSS_WITHIN = 30
# In the UC scenarios this packet is in the middle of a long message, and more messages follow.
SECOND_LOSS = 101

# Rules and Losses are by sender and DSCP. A rule is nftables' match for the packets to drop.
Rules = dict[tuple[str, int], str]
Losses = dict[tuple[str, int], int]


def create_link(guest: Guest) -> None:
    ip = ["ip", "-n", guest.namespace, "link"]
    output_of(*ip, "add", INTERFACES["uroce"], "type", "veth", "peer", "name", INGRESS["uroce"])
    for interface in (INTERFACES["uroce"], INGRESS["uroce"]):
        # Without a link-local address, the host sends nothing of its own.
        output_of(*ip, "set", interface, "addrgenmode", "none", "mtu", LARGEST_MTU)
        output_of(*ip, "set", interface, "up")


def field(ip_version: int, place: tuple[int, int]) -> str:
    """On Linux 6.18, nftables often finds no UDP header in an IPv6 frame from a packet socket."""
    return f"@nh,{IP_HEADER_BITS[ip_version] + place[0]},{place[1]}"


def is_roce(ip_version: int) -> str:
    protocol = "ip protocol" if ip_version == 4 else "ip6 nexthdr"
    return f"{protocol} 17 {field(ip_version, PORT)} 4791"


def one_percent(ip_version: int, dscps: int, seed: str) -> Rules:
    """Rules by which each side and DSCP loses one packet in every hundred.

    The places are random, but for SECOND_LOSS. The CM's packets are spared, and so are rxe's atomic
    writes, which rxe can't repeat.
    """
    dice = random.Random(seed)
    family = "ip" if ip_version == 4 else "ip6"
    rules = {}
    for side, dscp in product(INGRESS, range(dscps)):
        places = [dice.randrange(FIRST_LOSS_WITHIN), SECOND_LOSS,
                  *(start + dice.randrange(100) for start in range(200, 1000, 100))]
        spared = f"{field(ip_version, OPCODE)} != {ATOMIC_WRITE}" if side == "rxe" else ""
        rules[side, dscp] = (f"{is_roce(ip_version)} {family} dscp {dscp} "
                             f"{field(ip_version, DEST_QPN)} != 1 {spared} "
                             f"numgen inc mod 1000 {{ {', '.join(map(str, places))} }}")
    return rules


def first_packet(side: str, opcode: int) -> Rules:
    return {(side, 0): f"{is_roce(4)} {field(4, OPCODE)} {opcode} numgen inc mod 1000 0"}


def set_loss(guest: Guest, rules: Rules) -> None:
    chains = ""
    for side, ingress in INGRESS.items():
        drops = "".join(f'{match} counter drop comment "{side} {dscp}"; '
                        for (sender, dscp), match in rules.items() if sender == side)
        chains += (f"chain {side} {{ type filter hook ingress device {ingress} priority 0; "
                   f"{drops} fwd to {INGRESS[OTHER[side]]}; }}; ")
    output_of(*guest.beside, "nft", f"flush ruleset; table netdev link {{ {chains} }}")


def losses(guest: Guest) -> Losses:
    lost = {}
    for item in json.loads(output_of(*guest.beside, "nft", "-j", "list", "ruleset"))["nftables"]:
        if "comment" in item.get("rule", {}):
            side, dscp = item["rule"]["comment"].split()
            [counter] = (part["counter"] for part in item["rule"]["expr"] if "counter" in part)
            lost[side, int(dscp)] = counter["packets"]
    return lost
