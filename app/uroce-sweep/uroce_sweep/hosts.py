# SPDX-License-Identifier: BSD-3-Clause
"""The senders and the receiver: devices of running instances, or of a uroce of our own."""

import ipaddress
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from . import Failure
from .telemetry import SOCKET, TIMEOUT_SECONDS, Instance, find_socket


@dataclass(frozen=True)
class Device:
    instance: Instance
    name: str

    def __str__(self) -> str:
        return f"{self.name}@{self.instance.name}"

    def ask(self, path: str, /, *words: object, **keys: object) -> Any:
        return self.instance.ask(path, self.name, *words, **keys)

    def addresses(self) -> list[str]:
        return [address.partition("/")[0] for address in self.ask("/rdma/info")["addrs"]]


@dataclass
class Hosts:
    senders: list[Device]
    receiver: Device | None  # None if only its address is known
    addresses: list[str]  # the receiver's
    are_ours: bool = False  # one uroce that the sweep has started

    def address_for(self, sender: Device) -> str:
        """The receiver's first address of an IP version that the sender has."""
        versions = {":" in address for address in sender.addresses()}
        return next((address for address in self.addresses if (":" in address) in versions),
                    self.addresses[0])

    def devices(self) -> list[Device]:
        return list(dict.fromkeys(self.senders + ([self.receiver] if self.receiver else [])))


def is_address(text: str) -> bool:
    try:
        ipaddress.ip_address(text)
    except ValueError:
        return False
    return True


def names_device(place: str) -> bool:
    """A socket's path may have an @ of its own."""
    return "@" in place.partition("/")[0]


def find_hosts(stack: ExitStack, sources: list[str], destination: str) -> Hosts:
    """Each source is [DEVICE@]INSTANCE. So is the destination, unless it is an address."""
    instances: dict[Path, Instance] = {}

    def devices(place: str) -> list[Device]:
        pattern, name = place.split("@", 1) if names_device(place) else ("*", place)
        path = find_socket(name)
        if path not in instances:
            instances[path] = Instance(path.parent.name, path)
            stack.callback(instances[path].close)
        names = instances[path].ask("/rdma/list")
        matches = [Device(instances[path], each) for each in names if fnmatchcase(each, pattern)]
        if not matches:
            raise Failure(f"{name} has no device {pattern!r}: use {', '.join(names)}")
        return matches

    senders = [device for place in sources
               for device in (devices(place) if names_device(place) else devices(place)[:1])]
    senders = list(dict.fromkeys(senders))
    if is_address(destination):
        return Hosts(senders, None, [destination])
    matches = devices(destination)
    receiver = next((device for device in matches if device not in senders), matches[0])
    if len(senders) > 1 and receiver in senders:
        senders.remove(receiver)
    return Hosts(senders, receiver, receiver.addresses())


def find_uroce() -> str:
    """The uroce that was installed or built with this program, or else the PATH's."""
    here = Path(sys.argv[0]).resolve().parent
    places = [str(here), str(here.parent / "uroce"), os.environ.get("PATH", os.defpath)]
    program = shutil.which("uroce", path=os.pathsep.join(places))
    if program is None:
        raise Failure("can't find the program uroce")
    return program


@contextmanager
def own_hosts(sender_count: int) -> Iterator[Hosts]:
    """Starts a uroce whose devices are virtual hosts on the loopback interface."""
    # A subnet for each process keeps two sweeps, and the user's own virtual hosts, apart.
    subnet = f"127.{1 + os.getpid() // 256 % 254}.{os.getpid() % 256}"
    command = [find_uroce(), "-i", "--json", f"--listen={subnet}.0/24",
               *(f"--net={subnet}.{host}" for host in range(1, sender_count + 2))]
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="uroce-sweep-")))
        log = stack.enter_context((directory / "log").open("w+", errors="replace"))
        # It ends with its input, so also if we are killed. Ctrl-C must not end it before that.
        process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, bufsize=0,
            env={**os.environ, "RUNTIME_DIRECTORY": str(directory)}, start_new_session=True)
        stack.callback(end_process, process)
        if not becomes_ready(process):
            process.wait()
            log.seek(0)
            last_line = log.read().strip().rpartition("\n")[2]
            raise Failure(f"uroce did not start: {last_line.removeprefix('uroce: ')}")
        instance = Instance("uroce", directory / "dpdk" / "rte" / SOCKET)
        stack.callback(instance.close)
        receiver, *senders = (Device(instance, name) for name in instance.ask("/rdma/list"))
        yield Hosts(senders, receiver, receiver.addresses(), are_ours=True)


def becomes_ready(process: "subprocess.Popen[bytes]") -> bool:
    """The console answers its first command once telemetry answers too."""
    assert process.stdin and process.stdout
    try:
        process.stdin.write(b"show devices\n")
    except BrokenPipeError:
        return False
    return any(line.startswith(b'["') for line in process.stdout)


def end_process(process: "subprocess.Popen[bytes]") -> None:
    try:
        process.communicate(timeout=TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
