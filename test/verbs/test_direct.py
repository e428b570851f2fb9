# SPDX-License-Identifier: BSD-3-Clause
"""The local device works while its programs don't: direct access, slow peers and threads."""

import json
from collections import Counter

import pytest

from harness import LocalDevice, eventually

from .topics import VERBS_API, run_topic

# What a retry would move.
RETRIES = ["retransmitted_pkts", "local_ack_timeout_err", "duplicate_request", "packet_seq_err"]
ACK_BYTES = 48  # from the IPv4 header through the ICRC


def assert_no_retry(device):
    counters = device.stats()
    assert {name: counters[name] for name in RETRIES} == dict.fromkeys(RETRIES, 0)


def test_writes_and_reads_need_no_cpu_of_their_target(device, full):
    run_topic(device, VERBS_API, "direct", full=full)
    assert device.stats("poll")["direct_pkts"] > 0


@pytest.mark.parametrize("name", ["no_write_lands", "programs_that_spin"])
def test_frames_only_makes_no_direct_access(device, name):
    run_topic(device, "--frames-only", VERBS_API, "direct", name)
    assert device.stats("poll")["direct_pkts"] == 0


@pytest.mark.parametrize("option", ["--impair=delay_us=1", "--capture=frames.pcap"])
def test_a_wrapper_sees_all_data_as_frames(device, option):
    run_topic(device, option, VERBS_API, "direct", "programs_that_spin")
    assert device.stats("poll")["direct_pkts"] == 0


@pytest.mark.parametrize("options", [[], ["--frames-only"]])
def test_a_slow_peer_causes_no_retry(device, full, options):
    run_topic(device, *options, VERBS_API, "slow_peers", full=full)
    assert_no_retry(device)


def test_a_stopped_or_killed_process_blocks_and_corrupts_no_other(device, full):
    run_topic(device, VERBS_API, "interruptions", full=full)
    assert device.stats("poll")["direct_pkts"] > 0


@pytest.mark.parametrize(
    "name", [pytest.param("threads_access_their_own", marks=pytest.mark.threads),
             "threads_access_another"])
def test_threads_that_access_at_once_count_every_request(device, name):
    run_topic(device, VERBS_API, "executors", name)
    counters = device.stats()
    assert counters["rx_write_requests"] == counters["rx_read_requests"] == 10 * 1500
    assert counters["sent_pkts"] == counters["rcvd_pkts"]
    assert_no_retry(device)


def without_acks(counters):
    """Takes the ACKs out of each counter that includes them, and leaves the times out."""
    counters = dict(counters)
    for way, totals in ("tx", ["sent", "rdma_tx"]), ("rx", ["rcvd", "rdma_rx"]):
        acks = counters.pop(f"{way}_op_ack")
        counters[f"{totals[0]}_pkts"] -= acks
        counters[f"{totals[1]}_packets"] -= acks
        for total in totals:
            counters[f"{total}_bytes"] -= acks * ACK_BYTES
    return {name: value for name, value in counters.items() if not name.startswith("latency_")}


def run_transcript(name, *options):
    with LocalDevice() as device:
        device.run("ibv_devinfo")
        device.stat("cmd", "/rdma/stats/enable,uroce0,all")
        output = run_topic(device, *options, VERBS_API, "transcript", name)
        events = json.loads(device.stat("-j", "cmd", "/rdma/events,uroce0"))["items"]
        return {"lines": [line for line in output.splitlines() if line.startswith("> ")],
                "counters": without_acks(device.stats()),
                "reasons": Counter(event["reason"] for event in events.values()),
                "direct": device.stats("poll")["direct_pkts"]}


@pytest.mark.parametrize("name", ["between_processes", "within_a_process"])
def test_a_run_gives_the_same_results_whichever_way_its_data_went(name):
    direct, frames = run_transcript(name), run_transcript(name, "--frames-only")
    assert direct["direct"] > 0 == frames["direct"]
    assert len(direct["lines"]) > 1000 and len(direct["reasons"]) > 2
    for part in "lines", "counters", "reasons":
        assert direct[part] == frames[part]


def test_shared_memory_goes_back_when_the_link_is_idle(device):
    def held_bytes():
        return (device.directory / "uroce0" / "frames").stat().st_blocks * 512

    program = device.start(VERBS_API, "peers", "flood_and_rest", HOLD="1")
    program.await_output("the link is full")
    assert held_bytes() > 1 << 20
    program.process.stdin.write(b"\n")
    program.process.stdin.flush()
    program.await_output("the link is idle")
    eventually(lambda: held_bytes() < 256 << 10, "the memory to go back")
    program.wait()
