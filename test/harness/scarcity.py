# SPDX-License-Identifier: BSD-3-Clause
"""Ways to make a process run out of memory, descriptors or disk, and to give them back."""

import itertools
import mmap
import os
import resource
import struct
import subprocess
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .paths import BUILD
from .verbs import WITHOUT_CAPABILITIES

PLAN = struct.Struct("QQQQ")
FOR_EVER = 2**64 - 1


class ScarceMemory:
    """Controls malloc in the processes that have its `variables`."""

    def __init__(self, path: Path) -> None:
        path.write_bytes(bytes(PLAN.size))
        with path.open("r+b") as file:
            self._plan = mmap.mmap(file.fileno(), PLAN.size)
        self.variables = {"LD_PRELOAD": str(BUILD / "test" / "system" / "scarce-memory.so"),
                          "SCARCE_MEMORY": str(path)}
        self.enter = ["env", *(f"{name}={value}" for name, value in self.variables.items())]
        self.has_failed = False

    @contextmanager
    def failing(self, nth: int, lasts: bool, thread: int = 0) -> Iterator[None]:
        """The nth allocation from now fails, and if that `lasts`, all that follow."""
        self._plan[:] = PLAN.pack(nth, FOR_EVER if lasts else nth, 0, thread)
        try:
            yield
        finally:
            self.has_failed = PLAN.unpack(self._plan)[2] >= nth
            self._plan[:] = bytes(PLAN.size)

    def each(self, stride: int = 1) -> Iterator[int]:
        """Values for `failing`, until one is past the last allocation."""
        for nth in itertools.count(1, stride):
            yield nth
            if not self.has_failed:
                assert nth > 1, "nothing was allocated"
                return


@contextmanager
def few_descriptors(pid: int, spare: int = 0) -> Iterator[None]:
    used = set(map(int, os.listdir(f"/proc/{pid}/fd")))
    free = (number for number in itertools.count() if number not in used)
    old = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    limit = next(itertools.islice(free, spare, None))
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (limit, old[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, old)


class SmallDisk:
    """A tmpfs in a mount namespace of its own. Other processes reach it by `path`."""

    def __init__(self, enter: Sequence[str], mount_point: Path, size: str) -> None:
        # A process can look into another's mounts only if it has all of its capabilities.
        self._holder = subprocess.Popen(
            [*enter, "unshare", "--mount", "sh", "-c",
             f'mount -t tmpfs -o size={size},mode=700 tmpfs "$0" && exec "$@"', str(mount_point),
             *WITHOUT_CAPABILITIES, "sh", "-c", "echo made && exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._holder.stdout and self._holder.stdout.readline()
        self.path = Path(f"/proc/{self._holder.pid}/root{mount_point}")

    def close(self) -> None:
        self._holder.communicate()

    @contextmanager
    def full(self, spare_pages: int = 0) -> Iterator[Callable[[], None]]:
        """Yields a function that also takes the room that has come free since."""
        ballast = self.path / "ballast"

        def fill() -> None:
            with ballast.open("ab", buffering=0) as file:
                with suppress(OSError):
                    while True:
                        file.write(bytes(1 << 20))
                file.truncate(file.tell() - spare_pages * mmap.PAGESIZE)

        fill()
        try:
            yield fill
        finally:
            ballast.unlink()
