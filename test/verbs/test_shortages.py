# SPDX-License-Identifier: BSD-3-Clause
"""Verbs programs run out of memory, descriptors and disk, and then have room again."""

import itertools
import json
import subprocess
from contextlib import suppress

import pytest

from harness.scarcity import few_descriptors
from harness.waiting import PATIENCE

from .launch import STEPS
from .test_stats import Holder, telemetry


def outcome(program):
    """It ends by itself, and not by a signal."""
    with suppress(subprocess.TimeoutExpired):
        program.process.wait(PATIENCE)
    status = program.process.returncode
    assert status is not None and status >= 0, program.output
    return status, program.output


def preloading(scarce_memory):
    """Words that run a program with it, so that uroce-run's own allocations are spared."""
    return ["env", f"SCARCE_MEMORY={scarce_memory.variables['SCARCE_MEMORY']}", "sh", "-c",
            'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"', scarce_memory.variables["LD_PRELOAD"]]


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])
def test_a_program_hears_of_each_failed_allocation(device, scarce_memory, full, lasts):
    for nth in scarce_memory.each(stride=1 if full else 3):
        with scarce_memory.failing(nth, lasts), device.briefly():
            status, output = outcome(device.start(*preloading(scarce_memory), STEPS, "send"))
        assert status == 0 or "memory" in output, output
    assert status == 0 and device.stats()["no_memory"] > 0


@pytest.mark.parametrize("side", ["server", "client"])
def test_a_connection_ends_or_works_at_each_failed_allocation(device, scarce_memory, full, side):
    """ucmatose has one thread. rping waits for its own for ever once a call has failed."""
    ucmatose, scarce = ["ucmatose", "-c", 1, "-C", 0], preloading(scarce_memory)
    for nth in scarce_memory.each(stride=1 if full else 7):
        with device.briefly():
            server = device.serve(*(scarce if side == "server" else []), *ucmatose)
            with scarce_memory.failing(nth, lasts=False):
                outcome(device.start(*(scarce if side == "client" else []), *ucmatose, "-s",
                                     device.address))
            assert (server.process.poll() or 0) >= 0, server.output
    assert device.stats()["no_memory"] > 0


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])
def test_a_list_is_whole_or_says_that_memory_ran_out(device, scarce_memory, lasts):
    Holder(device, *preloading(scarce_memory))
    with telemetry(device) as client:
        whole = client.ask("/rdma/qp/list", "uroce0")
        for nth in scarce_memory.each():
            with scarce_memory.failing(nth, lasts):
                reply = client.request(b"/rdma/qp/list,uroce0")
            assert reply in (whole, {"error": "out of memory"})
    assert reply == whole


def test_a_program_starts_or_names_the_lack_of_descriptors(device):
    for limit in itertools.count(4):
        status, output = outcome(device.start("prlimit", f"--nofile={limit}", STEPS, "send"))
        if status == 0:
            break
        assert "Too many open files" in output
    assert limit > 4


def test_a_process_recovers_from_a_lack_of_descriptors(device):
    holder = Holder(device)
    with few_descriptors(holder.pid):
        assert "Too many open files" in holder.do("failure_of('new_channel')")
        assert holder.do("write()") == [0]
    assert holder.do("failure_of('new_channel')") is None
    assert device.stats()["no_descriptors"] >= 1
    assert holder.program.output.count("uroce0: out of file descriptors") == 1


@pytest.fixture
def cramped_device(device, small_disk):
    device.environment |= dict.fromkeys(["UROCE_RUNTIME_DIR", "RUNTIME_DIRECTORY"],
                                        str(small_disk.path))
    return device


def test_a_program_starts_or_names_the_full_disk(cramped_device, small_disk):
    for pages in itertools.count():
        with small_disk.full(pages):
            status, output = outcome(cramped_device.start(STEPS, "send"))
        if status == 0:
            break
        assert "No space left on device" in output or "Make room" in output, output
    assert pages > 0


def test_a_process_recovers_from_a_full_disk(cramped_device, small_disk):
    device, holder = cramped_device, Holder(cramped_device)
    with small_disk.full():
        for _ in range(2):
            assert "Cannot allocate memory" in holder.do("failure_of('keep_qps', 1000)")
        assert holder.do("write()") == [0]
        # This failure's event has no room.
        assert holder.do("write(1, key=1)") != [0]
        assert device.stats()["no_disk_space"] >= 2
        assert json.loads(device.stat("-j", "cmd", "/rdma/qp/list,uroce0"))["items"]
    assert holder.do("failure_of('keep_qps', 1000)") is None
    assert holder.program.output.count("Make room in the runtime directory") == 1
