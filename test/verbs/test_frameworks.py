# SPDX-License-Identifier: BSD-3-Clause
"""libfabric, UCX and Open MPI, unmodified.

Each can do without RDMA, so the counters are checked.
"""

import sys
from pathlib import Path

import pytest

from harness import sanitizers
from harness.release import IS_DEBIAN_12, UCX_PERFTEST

RANKS = Path(__file__).parent / "shim" / "ranks.py"
FABRIC_PORT = 47592
UCX_PORT = 13337
ROUNDS = 100
# UCX 1.18 has a strong fence only for NVIDIA's adapters, and yet chooses that fence for any device.
UCX = {"UCX_TLS": "rc_v,ud_v", "UCX_FENCE_MODE": "weak"}
# Debian's settings switch UCX off, and Open MPI takes UCX only for the adapters that it knows.
MPIRUN = ("mpirun", "--mca", "pml", "ucx", "--mca", "osc", "ucx", "--mca", "pml_ucx_tls", "any",
          "--mca", "pml_ucx_devices", "any")

patches_mmap = pytest.mark.skipif(
    sanitizers.built_with("address") and not IS_DEBIAN_12,
    reason="UCX and Open MPI patch the code of memory calls, which crashes with gcc 14's ASan")


def requests(stats):
    return sum(stats[name] for name in (
        "rdma_recvs", "rx_write_requests", "rx_read_requests", "rx_atomic_requests"))


@pytest.mark.parametrize("endpoint, size", [("dgram", 1024), ("msg", 65536), ("rdm", 1 << 19)])
def test_fi_pingpong_runs_over_uroce(device, endpoint, size):
    device.pair("fi_pingpong", "-p", "verbs", "-e", endpoint, "-c", "-I", ROUNDS, "-S", size,
                port=FABRIC_PORT)
    stats = device.stats()
    assert requests(stats) >= 2 * ROUNDS and stats["rcvd_bytes"] > 2 * ROUNDS * size


@patches_mmap
@pytest.mark.parametrize("test, size, counter", [
    ("tag_lat", 8, "rdma_recvs"),
    ("tag_lat -E sleep", 8, "rdma_recvs"),
    ("tag_bw", 1 << 20, "rx_read_requests"),
    ("ucp_am_lat", 4096, "rdma_recvs"),
    ("ucp_put_lat", 8, "rx_write_requests"),
    ("ucp_put_bw", 65536, "rx_write_requests"),
    ("ucp_get", 65536, "rx_read_requests"),
    ("ucp_fadd", 8, None),
])
def test_ucx_perftest_runs_over_uroce(device, test, size, counter):
    outputs = device.pair(*UCX_PERFTEST, "-t", *test.split(), "-s", size, "-n", ROUNDS,
                          "-w", 10, port=UCX_PORT, **UCX)
    assert "Final:" in outputs[1]
    assert "ERROR" not in "".join(outputs)
    stats = device.stats()
    assert (stats[counter] if counter else requests(stats)) >= ROUNDS


@patches_mmap
def test_open_mpi_verifies_its_data_over_uroce(device):
    # UCX does not see AddressSanitizer's free unmap a block, so its cache would keep stale regions.
    cache = {"UCX_IB_REG_METHODS": "direct"} if sanitizers.built_with("address") else {}
    output = device.run(*MPIRUN, "--allow-run-as-root", "--oversubscribe", "-n", 2,
                        sys.executable, RANKS, TMPDIR=str(device.directory), **UCX, **cache)
    assert "rank 0 verified" in output and "rank 1 verified" in output
    assert device.stats()["rcvd_bytes"] > 2 * 10 * (4 << 20)
