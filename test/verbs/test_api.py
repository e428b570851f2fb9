# SPDX-License-Identifier: BSD-3-Clause
"""The verbs that no packaged program reaches: each topic of api/, under uroce-run."""

import fcntl
import os
import struct
from functools import partial

import pytest

from harness.verbs import FLOCK

from .launch import STEPS
from .topics import VERBS_API, run_topic

# The packets that peers.c sends to a stopped process, and how many of them fit a stream of 4 MiB.
FLOOD_PACKETS = 2048
RING_PACKETS = 1024


@pytest.fixture
def run_api(device, full):
    # With MALLOC_PERTURB_, memory that is used after it was freed holds rubbish.
    return partial(run_topic, device, VERBS_API, full=full, MALLOC_PERTURB_="165")


@pytest.mark.parametrize(
    "topic", ["posting", "events", "memory", "objects", "threads",
              pytest.param("process", marks=pytest.mark.disturbs_gcov), "peers"])
@pytest.mark.parametrize("options", [[], ["--frames-only"]], ids=["direct", "frames"])
def test_a_topic_passes_and_carries_traffic(device, full, topic, options):
    run_topic(device, *options, VERBS_API, topic, full=full, MALLOC_PERTURB_="165")
    assert device.stats()["rcvd_pkts"] > 0


@pytest.mark.threads
@pytest.mark.parametrize("name", ["threads_share", "threads_create", "cancelled_thread"])
def test_a_threaded_case_that_does_not_fork_passes(run_api, name):
    """ThreadSanitizer can't follow the topic's other cases into their child processes."""
    assert "1 passed" in run_api("threads", name)


def test_limits_are_reached_and_each_refusal_is_named_once(device, run_api):
    error_lines = [line for line in run_api("limits").splitlines() if line.startswith("uroce0: ")]
    assert error_lines == [
        "uroce0: an lcore or a verbs process has all the QPs that it can have",
        "uroce0: the device has all the regions and windows that it can have",
        "uroce0: an lcore or a verbs process has all the multicast attachments that it can have",
        "uroce0: the device uses all the neighbours that it can have"]
    assert device.stats()["limit_refusals"] == 5


def test_the_last_process_runs_and_one_more_is_refused(device):
    def lock_proc_slot(slot):
        fcntl.fcntl(locks, fcntl.F_OFD_SETLK, struct.pack(FLOCK, fcntl.F_WRLCK, 0, 2 * slot, 2, 0))

    device.run(STEPS, "send")
    with open(device.directory / "uroce0" / "locks", "r+b") as locks:
        for slot in range(1, 510):
            lock_proc_slot(slot)
        device.run(STEPS, "send")
        lock_proc_slot(510)
        output = device.start(STEPS, "send").wait(status=1)
    assert "all the processes that it can take" in output and "Too many users" in output
    device.run(STEPS, "send")


@pytest.mark.parametrize("kind", ["uc", "ud"])
def test_drops_towards_a_stopped_process_are_counted(device, run_api, kind):
    run_api("peers", f"{kind}_to_a_stopped_peer")
    assert FLOOD_PACKETS - RING_PACKETS <= device.stats()["send_err"] < FLOOD_PACKETS


def files_of(device):
    return {os.path.join(parent, name) for parent, _, names in os.walk(device.directory)
            for name in names}


def test_many_processes_leave_no_file_behind(device, run_api):
    device.run("ibv_devinfo")
    lasting = files_of(device)
    run_api("many_processes")
    assert files_of(device) == lasting
