# SPDX-License-Identifier: BSD-3-Clause
"""An emulated Linux with Soft-RoCE, wired to a tap in a namespace of its own."""

import json
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness.release import IS_DEBIAN_12
from harness.waiting import TIMEOUT

RXE_PEER = str(Path(__file__).with_name("rxe-peer"))
TAP = "tap0"
GUEST_ADDRS = {4: "192.0.2.2", 6: "2001:db8::2"}
# The kernels' Debian packages, and their names in test ids.
KERNELS = ({"linux-image-amd64": "linux6.1", "linux-image-6.12-amd64": "linux6.12"}
           if IS_DEBIAN_12 else {"linux-image-amd64": "linux6.12"})

Counters = dict[str, int]


def output_of(*command: str, timeout: float | None = TIMEOUT) -> str:
    result = subprocess.run(command, capture_output=True, text=True, timeout=timeout)
    assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
    return result.stdout


class Guest:
    def __init__(self, kernel: str, namespace: str, shared: Path) -> None:
        self.name = KERNELS.get(kernel, kernel)
        self.namespace = namespace
        self._shared = shared
        # The prefixes that run a command in the guest, and on the host in the tap's namespace.
        self.inside = [RXE_PEER, "run", namespace]
        self.beside = ["ip", "netns", "exec", namespace]

    def share(self, program: Path) -> str:
        """Copies `program` to where the guest can see it, and returns that path."""
        copy = self._shared / program.name
        if not copy.exists():
            shutil.copy(program, copy)
        return str(copy)

    def counters_after(self, script: str) -> Counters:
        """Runs `script` in the guest and returns rxe's counters, in one slow round trip."""
        output = output_of(*self.inside, "sh", "-ec", f"({script}) >&2; rdma -j statistic show")
        [link] = json.loads(output)
        return {name: value for name, value in link.items() if name not in ("ifname", "port")}


@contextmanager
def booted_guest(kernel: str) -> Iterator[Guest]:
    namespace = f"uroce-{secrets.token_hex(4)}"
    with tempfile.TemporaryDirectory(prefix="uroce-", dir="/var/tmp") as shared:
        try:
            # rxe-peer has its own timeout for the boot, and may first download a kernel.
            output_of("env", f"RXE_PEER_KERNEL={kernel}", RXE_PEER, "up", namespace, TAP,
                      f"{GUEST_ADDRS[4]}/24", timeout=None)
            # The queue must hold a whole read's responses while the emulator is not running.
            output_of("ip", "-n", namespace, "link", "set", TAP, "txqueuelen", "4096")
            # Without its link-local address, the host sends nothing of its own on the tap.
            output_of("ip", "-n", namespace, "address", "flush", "dev", TAP)
            guest = Guest(kernel, namespace, Path(shared))
            output_of(*guest.inside, "ip", "address", "add", f"{GUEST_ADDRS[6]}/64", "dev", "eth0",
                      "nodad")
            # Linux 6.12 tells the emulated NIC of a new group only some time after the join.
            output_of(*guest.inside, "ip", "link", "set", "eth0", "allmulticast", "on")
            yield guest
        finally:
            output_of(RXE_PEER, "down", namespace)
