# SPDX-License-Identifier: BSD-3-Clause
"""The verbs that no packaged program reaches: each topic of api/, under uroce-run."""

import contextlib
import fcntl
import os
import struct
import subprocess

import pytest

from harness import BUILD
from harness.verbs import FLOCK

from .launch import STEPS

PROGRAM = BUILD / "test" / "verbs" / "api" / "verbs-api"
EXIT_SKIPPED = 77
# What peers.c sends to a stopped process, and the most of that which a ring of 4 MiB holds.
FLOOD_PACKETS = 2048
RING_PACKETS = 1024


@pytest.fixture
def run_topic(device, full):
    def run(*words):
        # Memory that is used after it was freed then holds rubbish.
        program = device.start(PROGRAM, *words, MALLOC_PERTURB_="165",
                               **({"FULL": "1"} if full else {}))
        with contextlib.suppress(subprocess.TimeoutExpired):
            program.process.wait(1200 if full else 90)
        if program.process.returncode == EXIT_SKIPPED:
            pytest.skip(next(line for line in program.output.splitlines() if "Skipped:" in line))
        return program.wait(timeout=1)

    return run


@pytest.mark.parametrize(
    "topic", ["posting", "events", "memory", "objects", "threads", "process", "peers"])
def test_topic(device, run_topic, topic):
    run_topic(topic)
    assert device.stats()["rcvd_pkts"] > 0


@pytest.mark.threads
@pytest.mark.parametrize("name", ["threads_share", "threads_create", "cancelled_thread"])
def test_threads_that_do_not_fork(run_topic, name):
    """ThreadSanitizer can't follow the others into their children."""
    assert "1 passed" in run_topic("threads", name)


def test_limits_are_reached_and_each_refusal_is_named_once(device, run_topic):
    complaints = [line for line in run_topic("limits").splitlines() if line.startswith("uroce0: ")]
    assert complaints == [
        "uroce0: an lcore or a verbs process has all the QPs that it can have",
        "uroce0: the device has all the regions and windows that it can have",
        "uroce0: an lcore or a verbs process has all the multicast attachments that it can have",
        "uroce0: the device uses all the neighbours that it can have"]
    assert device.stats()["limit_refusals"] == 5


def test_the_last_process_runs_and_one_more_is_refused(device):
    def take_seat(seat):
        fcntl.fcntl(locks, fcntl.F_OFD_SETLK, struct.pack(FLOCK, fcntl.F_WRLCK, 0, 2 * seat, 2, 0))

    device.run(STEPS, "send")
    with open(device.directory / "uroce0" / "locks", "r+b") as locks:
        for seat in range(1, 510):
            take_seat(seat)
        device.run(STEPS, "send")
        take_seat(510)
        output = device.start(STEPS, "send").wait(status=1)
    assert "all the processes that it can take" in output and "Too many users" in output
    device.run(STEPS, "send")


@pytest.mark.parametrize("kind", ["uc", "ud"])
def test_drops_towards_a_stopped_process_are_counted(device, run_topic, kind):
    run_topic("peers", f"{kind}_to_a_stopped_peer")
    assert FLOOD_PACKETS - RING_PACKETS <= device.stats()["send_err"] < FLOOD_PACKETS


def files_of(device):
    return {os.path.join(parent, name) for parent, _, names in os.walk(device.directory)
            for name in names}


def test_a_crowd_leaves_nothing_behind(device, run_topic):
    device.run("ibv_devinfo")
    lasting = files_of(device)
    run_topic("many_processes")
    assert files_of(device) == lasting
