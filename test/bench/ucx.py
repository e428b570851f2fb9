# SPDX-License-Identifier: BSD-3-Clause
"""UCX over TCP on loopback: what programs use when they have no RDMA device."""

import os
import socket
import subprocess
from pathlib import Path

from harness import eventually

from .cases import Case
from .trial import CPUS, TIMEOUT, Trial

# Over TCP, ucp_put_lat and ucp_get are several times slower than these, so they are not tried.
LATENCY_TESTS = ["tag_lat", "ucp_am_lat", "stream_lat"]
STREAMING_TESTS = ["tag_bw", "ucp_am_bw", "ucp_put_bw", "stream_bw"]
TESTS = {
    "pingpong": LATENCY_TESTS,
    "send": STREAMING_TESTS,
    "write": STREAMING_TESTS,
    "read": STREAMING_TESTS,
}
ENVIRONMENT = {**os.environ, "UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"}
# A run ends at whichever comes first, which takes about half a second.
MAX_MESSAGES = 50_000
MAX_BYTES = 1 << 30


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def is_listening(port: int) -> bool:
    """Without connecting, because the server takes its first caller for the client."""
    return f":{port:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text()


def measure(test: str, size: int) -> float:
    port = free_port()
    count = min(MAX_MESSAGES, MAX_BYTES // size)
    perftest = ["ucx_perftest", "-p", str(port), "-c"]
    client = [*perftest, str(CPUS[1]), "127.0.0.1", "-f", "-v", "-t", test, "-s", str(size),
              "-n", str(count), "-w", str(count // 10)]
    with subprocess.Popen([*perftest, str(CPUS[0])], env=ENVIRONMENT,
                          stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_listening(port), "ucx_perftest to listen")
            output = subprocess.check_output(client, env=ENVIRONMENT, text=True, timeout=TIMEOUT)
        finally:
            server.kill()
    # The last column is the overall message rate, which counts both ways of a round trip.
    rate = float(output.split(",")[-1])
    return (2 if test in LATENCY_TESTS else 1) / rate


def trials(case: Case) -> list[Trial]:
    return [Trial(test, measure, (test, case.size)) for test in TESTS.get(case.op, [])]
