# SPDX-License-Identifier: BSD-3-Clause
"""A test peer floods a listener that has a flow running, on a veth pair of the test's own."""

import subprocess
import sys

import pytest

from harness import eventually, sanitizers, usage

from . import flooder
from .console import Console
from .support import FAR, assert_done, drops, on_veth, wait_for_messages

MIB = 1 << 20
# Allows for the pages of tables that a flood touches first, and for malloc's free blocks.
SLACK = 12 * MIB


def flooding(wire, mac, kind, frames):
    return subprocess.Popen(
        [*wire.enter, sys.executable, "-IS", flooder.__file__, "near", mac, kind, str(frames)])


def test_requests_past_1024_flows_under_way_are_ignored(wire, start):
    far = start("--addr", flooder.SUBNET, "--listen", **on_veth(wire, "far"))
    mac = far.ask("/rdma/info", "uroce0")["mac"]

    def refuses():
        """Sends the same requests each time, since the ring may lose some of them."""
        assert flooding(wire, mac, "long-timeouts", 1025).wait() == 0
        return far.stats()["limit_refusals"]

    eventually(refuses, "a refusal")
    assert len(far.items("/rdma/mr/list", "uroce0")) == 1024
    assert far.stats(group="iw_stats")["tcpOutRsts"] == 0


@pytest.mark.parametrize("kind", ["requests", "requests-from-everywhere", "short-timeouts", "junk"])
def test_a_flood_leaves_memory_bounded_and_a_flow_running(
        wire, start, start_near, tmp_path, full, kind):
    frames, allowed = (1_000_000, 256 * MIB) if full else (8_000, 16 * MIB)
    console = Console(
        lambda *options, enter: start(*options, **on_veth(wire, "far") | {"enter": enter}),
        tmp_path / "pipe", "--listen", "--listen-memory", allowed, "--json", program=wire.enter,
        ports=["--addr", f"{FAR}/24,{flooder.SUBNET}"])
    far, near = console.uroce, start_near()
    flow = near.start_flow(FAR, "write", size="4K", rate=2000, verify=1)
    wait_for_messages(near, flow)
    before, mac = usage.memory(far.process.pid), console.reply("show device uroce0")["mac"]

    with flooding(wire, mac, kind, frames) as flood:
        while flood.poll() is None:
            assert console.reply("show device uroce0")["state"] == "up"
    assert flood.returncode == 0

    grown, counters = usage.memory(far.process.pid, "VmHWM") - before, far.stats()
    print(f"grew by {grown >> 10} KiB;", near.flow(flow)["messages"], "messages;", drops(counters),
          {name: counters[name] for name in ("rdma_recvs", "limit_refusals", "port_missed_pkts")})
    if not sanitizers.is_sanitized():
        assert grown < (0 if kind == "junk" else allowed) + SLACK
    assert counters["drop_malformed" if kind == "junk" else "rdma_recvs"] > 0
    assert near.flow(flow)["state"] == "running", near.flow(flow)["reason"]
    near.ask("/rdma/flow/stop", flow)
    report = near.wait_flow(flow)
    assert_done(report, report["messages"])
    eventually(lambda: len(far.items("/rdma/mr/list", "uroce0")) == 1, "the requests to time out")
    assert_done(near.run_flow(FAR, "read", count=10, buffer="8M", verify=1), 10)
