# SPDX-License-Identifier: BSD-3-Clause
"""Runs Debian's verbs programs as a client and a server, each behind any launcher."""

import re
import subprocess
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from .waiting import TIMEOUT, eventually

# What a client prints if it starts before its server listens.
TOO_EARLY = re.compile(r"Couldn't connect to|RDMA_CM_EVENT_REJECTED|Unexpected CM event bl blka 8|"
                       r"rconnect: Connection refused")


@dataclass(frozen=True)
class Tool:
    """The commands of a server and of its client. The server's address is added to the client's."""

    server: tuple[str, ...]
    client: tuple[str, ...]
    result: str  # a pattern in the client's output
    uses_cm: bool = False


def pingpong(kind: str) -> Tool:
    command = (f"ibv_{kind}_pingpong", "-g", "1", "-n", "20", "-s", "1000", "-c", "-e",
               *(["-q", "4"] if kind == "srq" else []))
    return Tool(command, command, r"20 iters in")


def perftest(test: str, uses_cm: bool) -> Tool:
    command = (f"ib_{test}", "-F", "-n", "20", *(["-R"] if uses_cm else ["-x", "1"]))
    return Tool(command, command, r"(?m)^ *\d+ +20 +\d", uses_cm)


TOOLS = {
    "rping": Tool(("rping", "-s", "-C", "10", "-V"), ("rping", "-c", "-C", "10", "-Vv", "-a"),
                  "rdma-ping-9", uses_cm=True),
    **{f"{kind}_pingpong": pingpong(kind) for kind in ("rc", "uc", "ud", "srq")},
    **{f"{op}_{measure}{'-R' * uses_cm}": perftest(f"{op}_{measure}", uses_cm)
       for op in ("send", "write", "read", "atomic") for measure in ("bw", "lat")
       for uses_cm in (False, True)},
}
# It is not among TOOLS, which also run against rxe.
XSRQ_WORDS = ("ibv_xsrq_pingpong", "-g", "1", "-n", "20")
XSRQ_PINGPONG = Tool(XSRQ_WORDS, XSRQ_WORDS, "success")
RSTREAM_WORDS = ("rstream", "-S", "100000", "-C", "4", "-I", "2", "-T", "blocking", "-T", "verify")
RSTREAM = Tool(RSTREAM_WORDS, (*RSTREAM_WORDS, "-s"), r"(?m)^custom +97k +4 +2 ", uses_cm=True)


def has_packet_socket(enter: Sequence[str], interface: str) -> bool:
    """Whether a device has bound its socket on `interface`. The socket then queues frames."""
    return f":{interface}" in subprocess.check_output([*enter, "ss", "--packet"], text=True)


def terminate(process: "subprocess.Popen[bytes]") -> None:
    """Sends SIGTERM, which rxe-peer passes on, and then SIGKILL, for a container's first process.
    """
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(1)
    process.kill()
    process.wait()


def run_client_server(tool: Tool, server: Sequence[object], client: Sequence[object], addr: str,
                      has_started: Callable[[], bool] = lambda: True) -> None:
    """Runs `tool` behind the launchers `server` and `client`. Both ends must succeed.

    A client of rdma_cm waits for `has_started`, since a request that meets no device is repeated
    only slowly.
    """
    with tempfile.NamedTemporaryFile() as log:
        process = subprocess.Popen([*map(str, server), *tool.server], stdin=subprocess.DEVNULL,
                                   stdout=log, stderr=log)

        def attempt() -> subprocess.CompletedProcess[str] | None:
            assert process.poll() is None, "the server has ended"
            if tool.uses_cm and not has_started():
                return None
            result = subprocess.run(
                ["timeout", "-k1", str(TIMEOUT), *map(str, client), *tool.client, addr], text=True,
                stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
            return None if result.returncode and TOO_EARLY.search(result.stdout) else result

        try:
            result = eventually(attempt, "the server to listen")
            assert result.returncode == 0 and re.search(tool.result, result.stdout), result.stdout
            assert process.wait(TIMEOUT) == 0
        finally:
            terminate(process)
            print(Path(log.name).read_text())  # shown only if the test fails
