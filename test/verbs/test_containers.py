# SPDX-License-Identifier: BSD-3-Clause
"""Programs in two containers that share only the runtime directory."""

import pytest

from harness import Namespace
from harness.tools import TOOLS, run_client_server
from harness.verbs import UROCE_RUN, WITHOUT_CAPABILITIES

CLIENT, SERVER = "192.0.2.1", "192.0.2.2"
# Each program is the first process of its PID namespace, so both have the same pid.
CONTAIN = ["unshare", "--pid", "--ipc", "--mount-proc", "--kill-child", *WITHOUT_CAPABILITIES]


@pytest.fixture
def networks(namespace):
    with Namespace(beside=namespace) as other:
        yield namespace, other


def launcher_in(network, *options):
    return [*network.enter, *CONTAIN, UROCE_RUN, *options]


@pytest.mark.parametrize("tool", ["rping", "write_bw-R"])
def test_the_connection_manager_needs_no_network(networks, private_device, tool):
    client, server = networks
    run_client_server(TOOLS[tool], launcher_in(server, "--addr", f"{SERVER}/24"),
                      launcher_in(client, "--addr", f"{CLIENT}/24"), SERVER,
                      private_device.has_listener)


def test_containers_without_addresses_meet_on_loopback(networks, private_device):
    run_client_server(TOOLS["rping"], *map(launcher_in, networks), "127.0.0.1",
                      private_device.has_listener)


@pytest.mark.parametrize("tool", ["rping", "read_bw"])
def test_containers_on_a_network_use_their_own_addresses(networks, private_device, tool):
    client, server = networks
    client.veth("eth0", "eth0", peer=server)
    client.ip(f"address add {CLIENT}/24 dev eth0")
    server.ip(f"address add {SERVER}/24 dev eth0")
    run_client_server(TOOLS[tool], launcher_in(server), launcher_in(client), SERVER,
                      private_device.has_listener)
