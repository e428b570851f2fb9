# SPDX-License-Identifier: BSD-3-Clause
"""An emulated machine whose PCI NICs run DPDK's real drivers, and a peer for them outside."""
import json
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import BUILD, PROGRAM, Uroce
from harness.manual import manual_examples

from .guest import output_of

NIC_GUEST = str(Path(__file__).with_name("nic-guest"))
# The first start of uroce reads all of DPDK's drivers through the emulator.
RUN_TIMEOUT = 240
PEERS = {4: "192.0.2.2", 6: "2001:db8::2"}


@dataclass(frozen=True)
class Nic:
    name: str
    address: str
    driver: str
    queues: int


# In the order of their addresses, which is that of their ports and of their links in QEMU.
NICS = [Nic("virtio", "0000:00:10.0", "net_virtio", 2),
        Nic("virtio-rss", "0000:00:11.0", "net_virtio", 2),
        Nic("e1000", "0000:00:12.0", "net_e1000_em", 1),
        Nic("vmxnet3", "0000:00:13.0", "net_vmxnet3", 2),
        Nic("e1000e", "0000:3b:00.0", "net_e1000_em", 1)]


class NicGuest:
    def __init__(self, namespace: str, shared: Path) -> None:
        self.namespace = namespace
        self.shared = shared
        self.beside = ["ip", "netns", "exec", namespace]
        for program in (PROGRAM, *(BUILD / "tools/usr/bin").glob("dpdk-*.py")):
            shutil.copy(program, shared)

    def command(self, script: str) -> list[str]:
        return [NIC_GUEST, "run", self.namespace, "bash", "-eo", "pipefail", "-c",
                f"PATH={self.shared}:$PATH\ncd /tmp\n{script}"]

    def run(self, script: str) -> str:
        return output_of(*self.command(script), timeout=RUN_TIMEOUT)

    def uroce(self, nics: Sequence[Nic], lcores: int, options: str, commands: Sequence[str]) -> str:
        """The shell command that runs uroce on `nics`, with those console commands."""
        path = self.shared / f"commands-{secrets.token_hex(4)}"
        path.write_text("".join(f"{line}\n" for line in commands))
        return (f"uroce -l 0-{lcores - 1} {' '.join(f'-a {nic.address}' for nic in nics)} -- "
                f"{options} --json --cmdline-file {path}")

    def replies(self, script: str) -> list[Any]:
        """Runs uroce, and returns its replies, also if a flow has failed."""
        result = subprocess.run(self.command(script), capture_output=True, text=True,
                                timeout=RUN_TIMEOUT)
        print(result.stderr)
        replies = [json.loads(line) for line in result.stdout.splitlines()]
        assert replies and not [reply for reply in replies if "error" in reply], result.stdout
        return replies

    def peer_at(self, addrs: str, *options: object) -> Uroce:
        port = "net_af_packet0,iface=peer0,framesz=16384,blocksz=16384,framecnt=2048"
        return Uroce("--addr", addrs, *options, enter=self.beside, vdevs=[port])

    def peer(self, *options: object) -> Uroce:
        return self.peer_at(f"{PEERS[4]}/24,{PEERS[6]}/64", *options)

    def set_link(self, nic: Nic, state: str) -> None:
        """Pulls the NIC's cable, or puts it back."""
        with socket.socket(socket.AF_UNIX) as monitor:
            monitor.connect(f"/run/nic-guest/{self.namespace}/monitor")
            monitor.sendall(f"set_link nic{NICS.index(nic)} {state}\n".encode())
            answer = b""
            while answer.count(b"(qemu)") < 2:
                answer += monitor.recv(4096)


@contextmanager
def booted_nic_guest() -> Iterator[NicGuest]:
    """The guest, once the manual's commands have bound its NICs to DPDK."""
    namespace = f"uroce-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory(prefix="uroce-", dir="/var/tmp") as shared:
        try:
            # nic-guest has its own timeout for the boot, and may first download a kernel.
            output_of(NIC_GUEST, "up", namespace, timeout=None)
            guest = NicGuest(namespace, Path(shared))
            [binding] = manual_examples("nic.md", "sh", "in-the-nic-guest")
            others = " ".join(nic.address for nic in NICS if nic.address not in binding)
            guest.run(f"{binding}dpdk-devbind.py --bind vfio-pci {others}")
            yield guest
        finally:
            output_of(NIC_GUEST, "down", namespace)
