# SPDX-License-Identifier: BSD-3-Clause
"""Network namespaces that an ordinary user can make, and that end with the test's process."""

import json
import os
import subprocess
from typing import Any

from .waiting import TIMEOUT, eventually

# The script of the process that keeps a namespace alive. With IPv6 off, the kernel sends no frame
# unless a test asks for one.
SETUP = """
ipv6=/proc/sys/net/ipv6/conf/default/disable_ipv6
[ ! -e $ipv6 ] || echo 1 >$ipv6
ip link set lo up && echo made && exec cat
"""


class Namespace:
    """A new network namespace. A veth pair can join two if one was made `beside` the other."""

    def __init__(self, beside: "Namespace | None" = None) -> None:
        # Root takes no user namespace, in which root could not read other users' files.
        is_root = os.geteuid() == 0
        if beside:
            unshare = [*beside.enter, "unshare", "--net"]
        else:
            unshare = ["unshare", "--net", *([] if is_root else ["--user", "--map-root-user"])]
        self._process = subprocess.Popen(
            [*unshare, "sh", "-c", SETUP], text=True,
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        assert self._process.stdout
        if not self._process.stdout.readline():
            raise PermissionError(self._process.communicate()[1].strip())
        self.pid = self._process.pid
        # The prefix that runs a command in the namespace. The command keeps its pid.
        self.enter: list[str] = ["nsenter", f"--target={self.pid}", "--net",
                                 *([] if is_root else ["--user", "--preserve-credentials"])]

    def __enter__(self) -> "Namespace":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._process.communicate()

    def run(self, *command: object) -> str:
        """Runs a command, which must succeed, and returns its output."""
        result = subprocess.run([*self.enter, *map(str, command)], capture_output=True, text=True,
                                timeout=TIMEOUT)
        assert result.returncode == 0, f"{command} failed:\n{result.stdout}{result.stderr}"
        return result.stdout

    def ip(self, words: str) -> str:
        return self.run("ip", *words.split())

    def ping(self, *words: object) -> None:
        """Sends three echoes. `ping -c3` would wait only two round trips for the last reply."""
        for _ in range(3):
            self.run("ping", "-c1", "-W5", *words)

    def link(self, interface: str) -> dict[str, Any]:
        return dict(json.loads(self.ip(f"-json link show {interface}"))[0])

    def veth(self, near: str, far: str, mtu: int = 1500, peer: "Namespace | None" = None) -> None:
        """Makes a veth pair that is up. The `far` end is in `peer`, or else in this namespace."""
        other = peer or self
        self.ip(f"link add {near} mtu {mtu} up type veth "
                f"peer name {far} mtu {mtu} netns {other.pid}")
        other.ip(f"link set {far} up")
        eventually(lambda: {self.link(near)["operstate"], other.link(far)["operstate"]} == {"UP"},
                   f"{near} and {far} to come up")
