# SPDX-License-Identifier: BSD-3-Clause
"""Runs unmodified programs under uroce-run, on a local device of the test's own."""

import fcntl
import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

from . import sanitizers
from .paths import BUILD
from .waiting import TIMEOUT, eventually

UROCE_RUN = BUILD / "app" / "uroce-run" / "uroce-run"
UROCE_STAT = BUILD / "app" / "uroce-stat" / "uroce-stat"
# Behind this prefix, root still owns its files but can do no more than an ordinary user.
WITHOUT_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
# Offsets in the file `locks`, as in drivers/local/rundir.h. Listeners lock bytes between the two.
LISTENER_LOCKS, PORT_LOCKS = 1 << 48, 1 << 62
FLOCK = "hhqqi"  # struct flock

Device = TypeVar("Device", bound="LocalDevice")


class Program:
    """A process whose output goes to a file, so that the process never waits for a reader."""

    def __init__(self, command: Sequence[str], environment: Mapping[str, str], cwd: Path) -> None:
        self.command = command
        self._output = tempfile.TemporaryFile()
        # In a session of its own, the program's sched_yield would give way to no other process.
        self.process = subprocess.Popen(command, env=environment, cwd=cwd, process_group=0,
                                        stdin=subprocess.PIPE, stdout=self._output,
                                        stderr=subprocess.STDOUT)
        self.pid = self.process.pid

    @property
    def output(self) -> str:
        return os.pread(self._output.fileno(), 1 << 24, 0).decode(errors="replace")

    def await_output(self, text: str) -> None:
        eventually(lambda: text in self.output or self.process.poll() is not None,
                   f"{text!r} from {self.command}")
        assert text in self.output, f"{self.command} ended:\n{self.output}"

    def finish(self, timeout: float = TIMEOUT) -> int:
        """Closes the program's input, waits for the program to end, and returns its status."""
        try:
            self.process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            raise TimeoutError(f"{self.command} did not end:\n{self.output}") from None
        return self.process.returncode

    def wait(self, status: int = 0, timeout: float = TIMEOUT) -> str:
        """Returns the program's output, once the program has ended with `status`."""
        assert self.finish(timeout) == status, \
            f"{self.command} ended with {self.process.returncode}:\n{self.output}"
        return self.output

    def close(self) -> None:
        if self.process.poll() is None:
            os.killpg(self.pid, signal.SIGKILL)
        self.process.communicate()
        self._output.close()


class LocalDevice:
    """A runtime directory for verbs programs. `enter` is a prefix, such as Namespace.enter.

    Each program gets uroce-run's `options`.
    """

    def __init__(self, enter: Sequence[str] = (), address: str = "127.0.0.1",
                 options: Sequence[str] = ()) -> None:
        self.options = options
        self.directory = Path(tempfile.mkdtemp(prefix="uroce-"))
        self.address = address
        self.enter = [*enter, *(WITHOUT_CAPABILITIES if os.geteuid() == 0 else [])]
        self.environment = {**os.environ, "UROCE_RUNTIME_DIR": str(self.directory),
                            "RUNTIME_DIRECTORY": str(self.directory)}
        self._programs = ExitStack()

    def __enter__(self: Device) -> Device:
        return self

    def __exit__(self, *exception: object) -> None:
        self._programs.close()
        # A forked child may still be removing its own files.
        shutil.rmtree(self.directory, ignore_errors=True)

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Kills the programs that were started within the `with`, at its end."""
        earlier, self._programs = self._programs, ExitStack()
        try:
            yield
        finally:
            self._programs.close()
            self._programs = earlier

    def start(self, *words: object, **variables: str) -> Program:
        """Starts `uroce-run WORDS`, so `words` may begin with uroce-run's options."""
        is_ours = any(isinstance(word, Path) and word.is_relative_to(BUILD) for word in words)
        if not is_ours:
            variables = {**sanitizers.for_foreign_program(" ".join(map(str, words))), **variables}
        program = Program([*self.enter, str(UROCE_RUN), *self.options, *map(str, words)],
                          {**self.environment, **variables}, self.directory)
        self._programs.callback(program.close)
        return program

    def run(self, *words: object, **variables: str) -> str:
        return self.start(*words, **variables).wait()

    def has_listener(self) -> bool:
        """Whether a process listens in the connection manager."""
        query = struct.pack(FLOCK, fcntl.F_WRLCK, 0, LISTENER_LOCKS, PORT_LOCKS - LISTENER_LOCKS, 0)
        for path in self.directory.glob("*/locks"):
            with path.open("rb") as locks:
                found = fcntl.fcntl(locks, fcntl.F_OFD_GETLK, query)
            if struct.unpack(FLOCK, found)[0] != fcntl.F_UNLCK:
                return True
        return False

    def serve(self, *words: object, port: int | None = None, **variables: str) -> Program:
        """Starts a server, and waits until it listens on the TCP `port`, or else in rdma_cm."""
        server = self.start(*words, **variables)

        def is_ready() -> bool:
            assert server.process.poll() is None, f"{server.command} ended:\n{server.output}"
            return self.has_listener() if port is None else listens_on_tcp(server.pid, port)

        eventually(is_ready, f"{server.command} to listen")
        return server

    def pair(self, *words: object, port: int | None = None, **variables: str) -> tuple[str, str]:
        """Runs a program as a server, and with an address as its client. Returns both outputs."""
        server = self.serve(*words, port=port, **variables)
        output = self.run(*words, self.address, **variables)
        return server.wait(), output

    def stat(self, *words: object) -> str:
        return subprocess.run([str(UROCE_STAT), *map(str, words)], env=self.environment, text=True,
                              stdout=subprocess.PIPE, check=True, timeout=TIMEOUT).stdout

    def stats(self, group: str = "hw_counters") -> dict[str, int]:
        return dict(json.loads(self.stat("-j", "cmd", f"/rdma/stats,uroce0,group={group}")))


def listens_on_tcp(pid: int, port: int) -> bool:
    """Looks in /proc, because these servers take any first connection for their client."""
    rows = [line.split() for table in Path(f"/proc/{pid}/net").glob("tcp*")
            for line in table.read_text().splitlines()]
    return any(row[1].endswith(f":{port:04X}") and row[3] == "0A" for row in rows)
