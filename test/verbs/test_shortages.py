# SPDX-License-Identifier: BSD-3-Clause
"""Verbs programs run out of memory, descriptors and disk space, and recover."""

import errno
import itertools
import json
import socket

import pytest

from harness import eventually, usage
from harness.scarcity import few_descriptors

from .app import VerbsApp
from .launch import STEPS
from .test_stats import telemetry

# ucmatose has one thread. rping would wait for its other thread for ever once a call has failed.
UCMATOSE = ["ucmatose", "-c", 1, "-C", 0]
# ucmatose exits with the low byte of a failed call's result, or with a REJ's reason.
EXIT_MINUS_ONE = -1 & 0xff
EXIT_MINUS_ENOMEM = -errno.ENOMEM & 0xff
EXIT_EAI_MEMORY = socket.EAI_MEMORY & 0xff
REJECTED_FOR_RESOURCES, REJECTED_BY_PROGRAM = 3, 28


def outcome(program):
    """The exit status and the output of a program that ends by itself, and not by a signal."""
    status = program.finish()
    assert status >= 0, program.output
    return status, program.output


def preloading(scarce_memory):
    """The prefix that preloads `scarce_memory` into a program, but not into uroce-run."""
    return ["env", f"SCARCE_MEMORY={scarce_memory.variables['SCARCE_MEMORY']}", "sh", "-c",
            'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"', scarce_memory.variables["LD_PRELOAD"]]


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])
@pytest.mark.disturbs_gcov
def test_a_program_hears_of_each_failed_allocation(device, scarce_memory, full, lasts):
    for nth in scarce_memory.each(stride=1 if full else 3):
        with scarce_memory.failing(nth, lasts), device.scope():
            status, output = outcome(device.start(*preloading(scarce_memory), STEPS, "send"))
        assert status == 0 or "memory" in output, output
    assert status == 0 and device.stats()["no_memory"] > 0


def connect_ucmatose(device, server_launcher, client_launcher, shortage):
    """Runs a client during `shortage`. Returns the server, and the client's status and output."""
    server = device.serve(*server_launcher, *UCMATOSE)
    with shortage:
        return server, *outcome(device.start(*client_launcher, *UCMATOSE, "-s", device.address))


def assert_serves_the_next_client(device, server):
    device.run(*UCMATOSE, "-s", device.address)
    server.wait()


@pytest.mark.disturbs_gcov
def test_a_connection_works_or_is_rejected_at_each_failed_allocation_of_its_server(
        device, scarce_memory):
    client_statuses = set()
    for nth in scarce_memory.each():
        with device.scope():
            server, status, output = connect_ucmatose(
                device, preloading(scarce_memory), [], scarce_memory.failing(nth, lasts=False))
            client_statuses.add(status)
            if status == 0:
                server.wait()
            elif status == REJECTED_FOR_RESOURCES:
                # The library rejected the request, and the program never heard of it.
                assert_serves_the_next_client(device, server)
            else:
                assert status == REJECTED_BY_PROGRAM, output
                # librdmacm drops a request for which it can't open the device, and waits on.
                if device.start(*UCMATOSE, "-s", device.address).finish() == 0:
                    server.wait()
                    continue
                assert server.finish() in (EXIT_MINUS_ONE, EXIT_MINUS_ENOMEM), server.output
                assert "out of memory" in server.output
    assert client_statuses == {0, REJECTED_FOR_RESOURCES, REJECTED_BY_PROGRAM}
    assert device.stats()["no_memory"] > 0


@pytest.mark.disturbs_gcov
def test_a_connection_works_or_fails_cleanly_at_each_failed_allocation_of_its_client(
        device, scarce_memory):
    for nth in scarce_memory.each():
        with device.scope():
            server, status, output = connect_ucmatose(
                device, [], preloading(scarce_memory), scarce_memory.failing(nth, lasts=False))
            if status == 0:
                server.wait()
            elif "RDMA_CM_EVENT_CONNECT_ERROR" in output:
                # The server has accepted, and the client's library rejects the reply.
                assert status == EXIT_MINUS_ONE and "out of memory" in output, output
                server.wait(REJECTED_BY_PROGRAM)
            elif "failure in rdma_get_cm_event" in output:
                # librdmacm allocates each event, before the request or after it.
                assert status == errno.ENOMEM, output
            else:
                # No request has left the client.
                assert status in (1, EXIT_MINUS_ONE, EXIT_MINUS_ENOMEM, EXIT_EAI_MEMORY), output
                assert_serves_the_next_client(device, server)
    assert status == 0 and device.stats()["no_memory"] > 0


@pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])
def test_a_list_is_whole_or_says_that_memory_ran_out(device, scarce_memory, lasts):
    VerbsApp(device, *preloading(scarce_memory))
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
    app = VerbsApp(device)
    # accept() takes its descriptor before it waits for a client. So if the telemetry thread had not
    # yet reached accept(), that thread would count the shortage too.
    eventually(lambda: usage.is_asleep(app.pid), "every thread to block")
    with few_descriptors(app.pid):
        assert "Too many open files" in app.do("failure_of('new_channel')")
        assert app.do("write()") == [0]
    assert app.do("failure_of('new_channel')") is None
    assert device.stats()["no_descriptors"] == 1
    assert app.program.output.count("uroce0: out of file descriptors") == 1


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
    device, app = cramped_device, VerbsApp(cramped_device)
    with small_disk.full():
        for _ in range(2):
            assert "Cannot allocate memory" in app.do("failure_of('keep_qps', 1000)")
        assert app.do("write()") == [0]
        # This failure's event has no room.
        assert app.do("write(1, key=1)") != [0]
        assert device.stats()["no_disk_space"] >= 2
        assert json.loads(device.stat("-j", "cmd", "/rdma/qp/list,uroce0"))["items"]
    assert app.do("failure_of('keep_qps', 1000)") is None
    assert app.program.output.count("Make room in the runtime directory") == 1
