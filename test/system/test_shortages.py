# SPDX-License-Identifier: BSD-3-Clause
"""uroce and uroce-stat run out of memory, descriptors, mbufs and disk space, and recover."""

import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest

from harness import PROGRAM, UROCE_RUN, UROCE_STAT, CommandError, af_packet, eal_options, eventually
from harness.scarcity import few_descriptors
from verbs.launch import STEPS

from .console import Console
from .monitors import exporting, free_address, get
from .support import (FAR, LONG_ACK_TIMEOUT, assert_done, rigged, run_command, start_load,
                      wait_until_freed)

LINK_POLL_SECONDS = 0.1
LASTS = pytest.mark.parametrize("lasts", [False, True], ids=["once", "lasting"])


def shortages(uroce):
    return [event["detail"] for event in uroce.items("/rdma/events", "uroce0").values()
            if event["reason"] == "ran_out"]


def failure_of_flow(uroce, **keys):
    try:
        report = uroce.run_flow(FAR, **keys, qps=2, count=3)
    except CommandError as error:
        return str(error)
    if report["state"] != "failed":
        assert_done(report, 6 if keys.get("both") else 3)
    return report.get("reason")


@LASTS
@pytest.mark.parametrize("keys", [{"op": "read", "verify": 1}, {"op": "send", "type": "ud"},
                                  {"op": "write", "both": 1}], ids=["rc", "ud", "both"])
def test_a_flow_fails_at_each_allocation_and_leaves_nothing(start, scarce_memory, lasts, keys):
    uroce = start("--pair", enter=scarce_memory.enter)
    lasting = start_load(uroce, rate=1000, verify=1)
    for nth in scarce_memory.each():
        # uroce has one lcore here, which is the main thread.
        with scarce_memory.failing(nth, lasts, thread=uroce.process.pid):
            failure = failure_of_flow(uroce, **keys)
        assert not failure or "memory" in failure or "out of resources" in failure
    assert not failure
    for device in "uroce0", "uroce1":
        assert uroce.stats(device)["no_memory"] > 0
    assert "out of memory" in shortages(uroce)[0]
    uroce.ask("/rdma/flow/stop", lasting)
    report = uroce.wait_flow(lasting)
    assert_done(report, report["messages"])
    uroce.ask("/rdma/flow/del", lasting)
    for device in "uroce0", "uroce1":
        wait_until_freed(uroce, device)
        assert uroce.items("/rdma/mr/list", device) == {}


@LASTS
def test_a_reply_is_whole_or_says_that_memory_ran_out(start, scarce_memory, lasts):
    """The reply is flat, since DPDK silently leaves out a nested part that it has no memory for."""
    uroce = start("--pair", enter=scarce_memory.enter)
    request = b"/rdma/impair,uroce0"
    whole = uroce.telemetry.request(request)
    for nth in scarce_memory.each():
        with scarce_memory.failing(nth, lasts):
            reply = uroce.telemetry.request(request)
        assert reply in (whole, {"error": "out of memory"})
    assert reply == whole and uroce.stats()["no_memory"] > 0


@pytest.mark.parametrize("options", [[], ["--json"]], ids=["table", "json"])
def test_the_console_says_when_memory_ran_out(start, scarce_memory, tmp_path, full, options):
    console = Console(start, tmp_path / "pipe", *options, program=scarce_memory.enter)
    whole = console.text("show device uroce0")
    for nth in scarce_memory.each(stride=1 if full else 3):
        errors = console.uroce.log.count("error: out of memory")
        with scarce_memory.failing(nth, lasts=False):
            text = console.text("show device uroce0")
        assert text.startswith(whole) or console.uroce.log.count("error: out of memory") > errors


def test_uroce_names_the_lack_of_descriptors_at_its_start(full):
    for limit in range(11, 20) if full else [12]:
        result = run_command("prlimit", f"--nofile={limit}", PROGRAM)
        assert result.returncode == 1 and "Too many open files" in result.stderr, result.stderr


@pytest.mark.unsanitized("the address space is huge")
def test_uroce_names_a_low_limit_of_address_space():
    result = run_command("prlimit", f"--as={500 << 20}", PROGRAM)
    assert result.returncode == 1 and "ulimit -v" in result.stderr, result.stderr


def test_eal_does_without_a_file_for_its_memory():
    eal = " ".join([*eal_options("test", memory=64), "--vdev=net_null0"])
    for command in [PROGRAM], [UROCE_RUN, "--eal", eal, "--addr", f"{FAR}/24", "ibv_devinfo"]:
        result = run_command("prlimit", f"--fsize={32 << 20}", *command)
        assert result.returncode == 0, result.stderr


def test_eal_names_its_full_disk(small_disk):
    words = [word for word in eal_options("test", memory=64) if word != "--no-shconf"]
    verbs = [UROCE_RUN, "--eal", " ".join([*words, "--vdev=net_null0"]), "--addr", f"{FAR}/24"]
    with small_disk.full():
        for command in [PROGRAM, *words, "--", "--pair"], [*verbs, STEPS, "send"]:
            result = run_command(*command, rundir=small_disk.path)
            assert 0 < result.returncode < 128 and "runtime directory is full" in result.stderr


def waits_for_a_client(uroce):
    """Whether the thread that accepts telemetry clients sleeps. Its clients' have its name too."""
    threads = [stat.read_text() for stat in Path(f"/proc/{uroce.process.pid}/task").glob("*/stat")]
    return {stat.split()[2] for stat in threads if "telemet" in stat} == {"S"}


def test_uroce_outlives_a_lack_of_descriptors(start, tmp_path):
    uroce = start("--pair")
    # DPDK's listener ends if it calls accept under the limit. Once in that call, it has its number.
    eventually(lambda: waits_for_a_client(uroce), "the listener to call accept again")
    with few_descriptors(uroce.process.pid):
        with pytest.raises(CommandError, match="Too many open files"):
            uroce.ask("/rdma/capture", "uroce0", file=tmp_path / "pcap")
        assert uroce.stats()["no_descriptors"] == 1
        assert_done(uroce.run_flow(FAR, "write", count=10), 10)
    assert uroce.connect().ask("/rdma/list") == ["uroce0", "uroce1"]
    assert "ulimit -n" in shortages(uroce)[0]
    uroce.ask("/rdma/capture", "uroce0", file=tmp_path / "pcap")


@pytest.mark.parametrize("spare", [0, 1])
def test_the_exporter_outlives_a_lack_of_descriptors(pair, spare):
    address = free_address()
    host, port = address.split(":")
    with exporting(pair.directory, address) as pid:
        with few_descriptors(pid, spare), socket.create_connection((host, port), 0.3) as client:
            client.sendall(b"GET /metrics HTTP/1.0\r\n\r\n")
            with suppress(TimeoutError):
                client.recv(1)
        eventually(lambda: "rdma_sent_pkts_total" in get(address, "/metrics")[1], "the metrics")


def test_a_flow_waits_for_mbufs(start):
    uroce = start("--pair", enter=rigged(RIG_MBUFS=1))
    uroce.ask("/rdma/stats/lifespan", "uroce0", group="hoard", ms=0)
    flow = uroce.add_flow(FAR, "write", size="64K", count=50, verify=1)
    uroce.wait_flow(flow, "ready")
    assert uroce.stats(group="hoard")["used"] > 0
    time.sleep(2 * LINK_POLL_SECONDS)
    uroce.ask("/rdma/flow/start", flow)
    eventually(lambda: uroce.stats()["send_no_mbuf"], "the mbufs to run out")
    assert uroce.stats(group="hoard")["used"] == 0
    assert_done(uroce.wait_flow(flow), 50)
    assert uroce.stats()["port_no_mbuf"] == 0


def test_a_receiver_without_mbufs_counts_that_and_recovers(wire, start, start_near):
    far = start("--addr", f"{FAR}/24", "--listen", vdevs=[af_packet("far")],
                enter=[*wire.enter, *rigged(RIG_MBUFS=1)])
    near = start_near()
    flow = near.add_flow(FAR, "write", size="1M", count=2, verify=1, timeout=LONG_ACK_TIMEOUT)
    near.wait_flow(flow, "ready")
    assert far.stats(group="hoard")["used"] > 0
    near.ask("/rdma/flow/start", flow)
    eventually(lambda: far.stats()["port_no_mbuf"], "the lack to be counted")
    assert far.stats(group="hoard")["used"] == 0
    assert_done(near.wait_flow(flow), 2)


def test_sysfs_keeps_its_values_on_a_full_disk(pair, small_disk, tmp_path):
    counter = small_disk.path / "class/infiniband/uroce0/ports/1/hw_counters/sent_pkts"
    log = tmp_path / "log"

    def is_current():
        return counter.exists() and int(counter.read_text()) == pair.stats()["sent_pkts"]

    with log.open("w") as errors, subprocess.Popen(
            [UROCE_STAT, "sysfs", small_disk.path, "--interval", "0.02"], env=pair.environment,
            stderr=errors) as writer:
        try:
            eventually(is_current, "the tree")
            eventually((counter.parents[4] / "uroce1").exists, "the second device")
            before = counter.read_text()
            with small_disk.full() as fill:
                # The file that uroce-stat was replacing at that moment leaves a page free.
                eventually(lambda: fill() or "No space left on device" in log.read_text(),
                           "an error message")
                assert_done(pair.run_flow(FAR, "write", count=10), 10)
                assert counter.read_text() == before
            eventually(is_current, "the new value")
        finally:
            writer.terminate()
    assert writer.returncode == 0
