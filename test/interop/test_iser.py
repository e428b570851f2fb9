# SPDX-License-Identifier: BSD-3-Clause
"""doc/kernel-peers.md: the guest's iSER initiator uses a disk of tgtd under `uroce-run`."""

import hashlib
import json
import os
import shutil

import pytest

from harness import BUILD, UROCE_RUN, LocalDevice, Program, sanitizers
from harness.manual import manual_examples
from harness.waiting import TIMEOUT

from .exchange import ADDRS, host_with_address
from .guest import output_of
from .link import LARGEST_MTU, set_loss

pytestmark = pytest.mark.full("linux-image-6.12-amd64")

PAGE = "kernel-peers.md"
TOOLS = BUILD / "tools"
TOOLS_PATH = f"{TOOLS}/usr/sbin:{TOOLS}/sbin"
HOST = ADDRS["uroce"][4]
WRITTEN = 4 << 20


def share_initiator(guest):
    """Returns the directory in which the guest finds iscsistart and its library."""
    program = shutil.which("iscsistart", path=TOOLS_PATH)
    assert program, "./quickstart test unpacks open-iscsi and tgt"
    for file in program, *TOOLS.glob("usr/lib/*/libopeniscsiusr.so*"):
        copy = guest.share(TOOLS / file)
    return os.path.dirname(copy)


def test_a_kernels_initiator_writes_and_reads_a_disk_of_tgt(guest):
    serve, end = manual_examples(PAGE, "sh", "beside-the-rxe-guest")
    [use] = manual_examples(PAGE, "sh", "in-the-rxe-guest")
    shared = share_initiator(guest)
    set_loss(guest, {})
    with host_with_address(guest, HOST), LocalDevice(guest.beside) as device:
        output_of(*guest.beside, "ip", "link", "set", "lo", "up")
        environment = {**device.environment, **sanitizers.for_foreign_program("tgtd"),
                       "PATH": f"{UROCE_RUN.parent}:{TOOLS_PATH}:{os.environ['PATH']}"}
        # The shell waits while the guest works, and ends with the status of tgtd.
        host = Program([*device.enter, "bash", "-ec", f"{serve}echo served; read; {end}wait $!"],
                       environment, device.directory)
        try:
            host.await_output("served")
            output = output_of(
                *guest.inside, "bash", "-eo", "pipefail", "-c",
                f"export PATH={shared}:$PATH LD_LIBRARY_PATH={shared}\n"
                f"ip link set eth0 mtu {LARGEST_MTU}; ip neighbour flush dev eth0\n"
                f"{use}sha256sum /tmp/data", timeout=4 * TIMEOUT)
            host.process.stdin.write(b"\n")
            host.wait()
        finally:
            print(host.output)
            host.close()
        disk = (device.directory / "disk.img").read_bytes()
        stats = json.loads(device.stat("-f", HOST, "-j", "cmd", "/rdma/stats,uroce0"))

    assert hashlib.sha256(disk[:WRITTEN]).hexdigest() in output and not any(disk[WRITTEN:])
    assert min(stats["sent_bytes"], stats["rcvd_bytes"]) > WRITTEN
    assert stats["req_cqe_error"] == stats["req_cqe_flush_error"]
    assert "ib_iser" not in "".join(
        line for line in output_of(*guest.inside, "rdma", "resource", "show", "cm_id").splitlines()
        if "state CONNECT" in line)
