# SPDX-License-Identifier: BSD-3-Clause
"""Runs UCX over TCP, which programs use with no RDMA device, and over shared memory."""

import os
import subprocess

from harness import Namespace, eventually
from harness.release import UCX_PERFTEST
from harness.verbs import listens_on_tcp

from .traffic import Traffic, count_for
from .trial import CPUS, TIMEOUT, Fixtures, Trial

PORT = 13337
RUN_SECONDS = 0.08
# Over TCP, ucp_put_lat and ucp_get are several times slower than these, so they are not tried.
LATENCY_TESTS = ["tag_lat", "ucp_am_lat", "stream_lat"]
STREAMING_TESTS = ["tag_bw", "ucp_am_bw", "ucp_put_bw", "stream_bw"]
SHARED_MEMORY_TESTS = ["tag_lat", "tag_bw", "ucp_put_bw"]
TRANSPORTS = {
    "tcp": {"UCX_TLS": "tcp", "UCX_NET_DEVICES": "lo"},
    "shm": {"UCX_TLS": "sm"},
}


def measure(fixtures: Fixtures, transport: str, test: str, size: int) -> float:
    message_ns = 5000 if transport == "tcp" else 100
    count = count_for(RUN_SECONDS / (2 if test in LATENCY_TESTS else 1), size, message_ns, 4)
    environment = {**os.environ, **TRANSPORTS[transport]}
    perftest = [*fixtures.shared(Namespace).enter, *UCX_PERFTEST, "-p", str(PORT), "-c"]
    client = [*perftest, str(CPUS[0]), "127.0.0.1", "-f", "-v", "-t", test, "-s", str(size),
              "-n", str(count), "-w", str(count // 5)]
    with subprocess.Popen([*perftest, str(CPUS[1])], env=environment,
                          stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: listens_on_tcp(server.pid, PORT), "ucx_perftest to listen")
            output = subprocess.check_output(client, env=environment, text=True, timeout=TIMEOUT)
            server.wait(TIMEOUT)
        finally:
            server.kill()
    # The last column is the overall message rate, which counts both ways of a round trip.
    return 1 / float(output.split(",")[-1])


def trials(transport: str, traffic: Traffic) -> list[Trial]:
    tests = LATENCY_TESTS if traffic.is_pingpong else STREAMING_TESTS
    return [Trial(measure, (transport, test, traffic.size), test) for test in tests
            if transport == "tcp" or test in SHARED_MEMORY_TESTS]
