# SPDX-License-Identifier: BSD-3-Clause
"""Hosts for `uroce-run --net`: network namespaces that share no runtime directory."""

import json
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .namespace import Namespace
from .tools import Tool, run_client_server
from .verbs import UROCE_RUN, LocalDevice


class Host(LocalDevice):
    """Its programs get a device on eth0. `address` is the one that its peers use."""

    def __init__(self, namespace: Namespace, address: str) -> None:
        super().__init__(namespace.enter, address, ["--net=eth0"])
        self.namespace = namespace

    @property
    def launcher(self) -> list[str]:
        """The prefix that runs a command on the host's device."""
        return [*self.enter, "env", *(f"{name}={self.directory}" for name in (
            "UROCE_RUNTIME_DIR", "RUNTIME_DIRECTORY")), str(UROCE_RUN), *self.options]

    def stats(self, group: str = "hw_counters", prefix: str = "") -> dict[str, int]:
        return dict(json.loads(self.stat("-f", prefix or self.address, "-j", "cmd",
                                         f"/rdma/stats,uroce0,group={group}")))

    def serve_to(self, client: "Host", tool: Tool) -> None:
        run_client_server(tool, self.launcher, client.launcher, self.address, self.has_listener)


def add_address(namespace: Namespace, interface: str, address: str) -> None:
    if ":" not in address:
        namespace.ip(f"address add {address}/24 dev {interface}")
        return
    setting = Path("/proc/sys/net/ipv6/conf", interface, "disable_ipv6")
    namespace.run("sh", "-c", f"echo 0 >{setting.with_name('accept_dad')}; echo 0 >{setting}")
    namespace.ip(f"address add {address}/64 dev {interface} nodad")


def join(one: Namespace, other: Namespace, interface: str, addresses: tuple[str, str],
         mtu: int = 1500) -> None:
    one.veth(interface, interface, mtu, other)
    add_address(one, interface, addresses[0])
    add_address(other, interface, addresses[1])


@contextmanager
def wired_hosts(namespace: Namespace, addresses: tuple[str, str] = ("192.0.2.1", "192.0.2.2"),
                mtu: int = 1500) -> Iterator[tuple[Host, Host]]:
    with Namespace(beside=namespace) as other:
        join(namespace, other, "eth0", addresses, mtu)
        with Host(namespace, addresses[0]) as near, Host(other, addresses[1]) as far:
            yield near, far


@contextmanager
def routed_hosts(router: Namespace, mtu: int = 1500) -> Iterator[tuple[Host, Host]]:
    """Two hosts in different subnets. The router's interfaces are to0 and to1."""
    hosts = []
    with ExitStack() as stack:
        router.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/ip_forward")
        for index, subnet in enumerate(["192.0.2", "198.51.100"]):
            namespace = stack.enter_context(Namespace(beside=router))
            router.veth(f"to{index}", "eth0", mtu, namespace)
            add_address(router, f"to{index}", f"{subnet}.254")
            add_address(namespace, "eth0", f"{subnet}.1")
            namespace.ip(f"route add default via {subnet}.254")
            hosts.append(stack.enter_context(Host(namespace, f"{subnet}.1")))
        yield hosts[0], hosts[1]
