# SPDX-License-Identifier: BSD-3-Clause
"""Debian's programs under `uroce-run`, against the same programs on Linux's Soft-RoCE."""

from itertools import product

import pytest

from harness import UROCE_RUN, LocalDevice
from harness.tools import TOOLS, has_packet_socket, run_client_server

from .checks import SIDES
from .exchange import ADDRS, host_with_address
from .guest import output_of
from .link import INTERFACES, LARGEST_MTU, OTHER, set_loss

# The tool, the side of its server and uroce-run's option, for the cases that the short form runs on
# one kernel.
SHORT_FORM = [("rping", "rxe", "iface"), ("rc_pingpong", "uroce", "iface"),
              ("write_bw-R", "uroce", "iface"), ("rping", "uroce", "net"),
              ("read_bw", "rxe", "net")]


def cases():
    for case in product(TOOLS, SIDES, ["iface", "net"]):
        kernels = ["linux-image-6.12-amd64"] if case in SHORT_FORM else []
        yield pytest.param(*case, marks=pytest.mark.full(*kernels),
                           id="{}-{}_serves-{}".format(*case))


@pytest.fixture(scope="module")
def addressed_guest(guest):
    """Gives uroce's address to the host's kernel too, which carries the programs' TCP."""
    set_loss(guest, {})
    output_of(*guest.inside, "sh", "-ec",
              f"ip link set eth0 mtu {LARGEST_MTU}; ip neighbour flush dev eth0")
    with host_with_address(guest, ADDRS["uroce"][4]):
        yield guest


@pytest.mark.parametrize("tool, server, option", cases())
def test_a_program_on_uroce_works_with_its_peer_on_rxe(addressed_guest, tool, server, option):
    with LocalDevice() as device:
        launchers = {
            "rxe": addressed_guest.inside,
            "uroce": [*addressed_guest.beside, "env", f"RUNTIME_DIRECTORY={device.directory}",
                      f"UROCE_RUNTIME_DIR={device.directory}", UROCE_RUN,
                      f"--{option}={INTERFACES['uroce']}", "--require-traffic"],
        }

        def has_started():
            return (server == "rxe" or device.has_listener()
                    or has_packet_socket(addressed_guest.beside, INTERFACES["uroce"]))

        run_client_server(TOOLS[tool], launchers[server], launchers[OTHER[server]],
                          ADDRS[server][4], has_started)
