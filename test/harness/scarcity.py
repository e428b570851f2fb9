# SPDX-License-Identifier: BSD-3-Clause
"""Makes a process run out of memory, descriptors or disk space, and gives them back."""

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

# struct plan of scarce_memory.c: the first and last allocation to fail, the count, and the thread.
PLAN = struct.Struct("QQQQ")
FOR_EVER = 2**64 - 1


class ScarceMemory:
    """Makes malloc fail in the processes that have `variables` in their environment."""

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
        """Fails the nth allocation from now. If `lasts`, all later allocations fail too."""
        self._plan[:] = PLAN.pack(nth, FOR_EVER if lasts else nth, 0, thread)
        try:
            yield
        finally:
            self.has_failed = PLAN.unpack(self._plan)[2] >= nth
            self._plan[:] = bytes(PLAN.size)

    def each(self, stride: int = 1) -> Iterator[int]:
        """Yields values of `nth` for failing(), until one lies past the last allocation."""
        for nth in itertools.count(1, stride):
            yield nth
            if not self.has_failed:
                assert nth > 1, "nothing was allocated"
                return


@contextmanager
def few_descriptors(pid: int, spare: int = 0) -> Iterator[None]:
    """Lowers the process's RLIMIT_NOFILE, so that only `spare` more descriptors can be opened."""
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
    """A tmpfs in a mount namespace of its own. Other processes reach the tmpfs by `path`."""

    def __init__(self, enter: Sequence[str], mount_point: Path, size: str) -> None:
        # /proc/PID/root opens only for a process that has all the capabilities of PID.
        self._process = subprocess.Popen(
            [*enter, "unshare", "--mount", "sh", "-c",
             f'mount -t tmpfs -o size={size},mode=700 tmpfs "$0" && exec "$@"', str(mount_point),
             *WITHOUT_CAPABILITIES, "sh", "-c", "echo made && exec cat"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self._process.stdout and self._process.stdout.readline()
        self.path = Path(f"/proc/{self._process.pid}/root{mount_point}")

    def close(self) -> None:
        self._process.communicate()

    @contextmanager
    def full(self, spare_pages: int = 0) -> Iterator[Callable[[], None]]:
        """Fills the disk. Yields a function that also fills the space that was freed since."""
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
