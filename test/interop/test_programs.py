# SPDX-License-Identifier: BSD-3-Clause
"""Debian's programs under `uroce-run --iface`, against the same programs on Linux's Soft-RoCE."""

import tempfile
from itertools import product

import pytest

from harness import UROCE_RUN
from harness.tools import TOOLS, has_packet_socket, run_client_server

from .checks import SIDES
from .exchange import ADDRS
from .guest import output_of
from .link import INTERFACES, LARGEST_MTU, OTHER, set_loss

# The tool and the side of its server, for the cases that the short form runs on one kernel.
SHORT_FORM = [("rping", "rxe"), ("rc_pingpong", "uroce"), ("write_bw-R", "uroce")]


def cases():
    for case in product(TOOLS, SIDES):
        kernels = ["linux-image-6.12-amd64"] if case in SHORT_FORM else []
        yield pytest.param(*case, marks=pytest.mark.full(*kernels),
                           id="{}-{}_serves".format(*case))


@pytest.fixture(scope="module")
def addressed_guest(guest):
    """Gives uroce's address to the host's kernel too, which carries the programs' TCP."""
    address = [f"{ADDRS['uroce'][4]}/24", "dev", INTERFACES["uroce"]]
    set_loss(guest, {})
    output_of(*guest.inside, "sh", "-ec",
              f"ip link set eth0 mtu {LARGEST_MTU}; ip neighbour flush dev eth0")
    output_of(*guest.beside, "ip", "address", "add", *address)
    yield guest
    output_of(*guest.beside, "ip", "address", "delete", *address)


@pytest.mark.parametrize("tool, server", cases())
def test_a_program_on_uroce_works_with_its_peer_on_rxe(addressed_guest, tool, server):
    with tempfile.TemporaryDirectory(prefix="uroce-") as runtime:
        launchers = {
            "rxe": addressed_guest.inside,
            "uroce": [*addressed_guest.beside, "env", f"RUNTIME_DIRECTORY={runtime}",
                      UROCE_RUN, "--iface", INTERFACES["uroce"],
                      "--require-traffic"],
        }

        def has_started():
            return server == "rxe" or has_packet_socket(addressed_guest.beside, INTERFACES["uroce"])

        run_client_server(TOOLS[tool], launchers[server], launchers[OTHER[server]],
                          ADDRS[server][4], has_started)
