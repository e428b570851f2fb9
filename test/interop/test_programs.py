# SPDX-License-Identifier: BSD-3-Clause
"""Debian's programs under `uroce-run`, against the same programs on Linux's Soft-RoCE."""

from itertools import product

import pytest

from harness import UROCE_RUN, LocalDevice, Program, af_packet, eventually
from harness.sharing import SharedHost
from harness.tools import RSTREAM, TOOLS, has_packet_socket, run_client_server
from harness.waiting import TIMEOUT

from .checks import SIDES
from .exchange import ADDRS, host_with_address
from .guest import output_of
from .link import INTERFACES, LARGEST_MTU, OTHER, set_loss

SHARED_ADDR = "192.0.2.50"
PROGRAMS = {**TOOLS, "rstream": RSTREAM}
# The tool, the side of its server and uroce-run's option, for the cases that the short form runs on
# one kernel.
SHORT_FORM = [("rping", "rxe", "iface"), ("rc_pingpong", "uroce", "iface"),
              ("write_bw-R", "uroce", "iface"), ("rping", "uroce", "net"),
              ("read_bw", "rxe", "net")]


def cases():
    for case in product(PROGRAMS, SIDES, ["iface", "net"]):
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

        run_client_server(PROGRAMS[tool], launchers[server], launchers[OTHER[server]],
                          ADDRS[server][4], has_started)


@pytest.mark.parametrize("server", [
    pytest.param("uroce", marks=pytest.mark.full("linux-image-6.12-amd64")),
    pytest.param("rxe", marks=pytest.mark.full)])
def test_eight_programs_on_a_shared_port_talk_to_rxe(addressed_guest, server):
    ports = range(7100, 7108)
    rping = "rping -V -C 10 -S 5000"

    def in_guest(role, address):
        script = "".join(f"{rping} {role} -a {address} -p {port} & jobs+=($!); " for port in ports)
        return [*addressed_guest.inside, "bash", "-ec",
                script + 'for job in "${jobs[@]}"; do wait "$job"; done']

    with SharedHost(addressed_guest.beside, SHARED_ADDR) as host:
        uroce = host.share("--addr", f"{SHARED_ADDR}/24", "--mtu", LARGEST_MTU,
                           vdevs=[af_packet(INTERFACES["uroce"])])
        if server == "uroce":
            programs = [host.start("stdbuf", "-oL", *rping.split(), "-s", "-d", "-p", port)
                        for port in ports]
            for program in programs:
                program.await_output("rdma_listen")
            output_of(*in_guest("-c", SHARED_ADDR), timeout=4 * TIMEOUT)
        else:
            servers = Program(in_guest("-s", "0.0.0.0"), host.environment, host.directory)
            show_ids = [*addressed_guest.inside, "rdma", "resource", "show", "cm_id"]
            eventually(lambda: output_of(*show_ids).count("LISTEN") == len(ports),
                       "rxe's servers", 4 * TIMEOUT)
            programs = [*(host.start(*rping.split(), "-c", "-a", ADDRS["rxe"][4], "-p", port)
                          for port in ports), servers]
        for program in programs:
            program.wait(timeout=4 * TIMEOUT)
        served = uroce.stats()
    # rping's server reads the client's buffer, and writes it back.
    assert served["rx_write_requests"] == (0 if server == "uroce" else 10 * len(ports))
    assert served["rdma_recvs"] >= 20 * len(ports)
