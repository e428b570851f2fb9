# SPDX-License-Identifier: BSD-3-Clause
"""The local device loses no datagram, counts dead processes' frames, and is apart from others."""

import json

import pytest

from harness import LocalDevice, eventually
from harness.tools import TOOLS

from .app import VerbsApp
from .archives import RELEASED, unpack_released
from .topics import VERBS_API, run_topic

HINT = "another user's or directory's device"
LOSSES = ["send_err", "port_missed_pkts", "multicast_overruns", "out_of_buffer"]


@pytest.fixture
def run_delivery(device, full):
    def run(name):
        assert "1 passed" in run_topic(device, VERBS_API, "delivery", name, full=full)

    return run


def unaccounted(counters):
    drops = sum(value for name, value in counters.items() if name.startswith("drop_"))
    return (counters["sent_pkts"] - counters["send_err"] - counters["rcvd_pkts"] - drops
            - counters["port_missed_pkts"])


def assert_nothing_lost(device):
    counters = device.stats()
    assert counters["sent_pkts"] == counters["rcvd_pkts"] > 0
    assert [counters[name] for name in LOSSES] == [0] * len(LOSSES)


@pytest.mark.parametrize("name", ["all_to_all", "receiver_that_is_behind"])
def test_no_datagram_is_lost(device, run_delivery, name):
    run_delivery(name)
    assert_nothing_lost(device)


def test_no_datagram_is_lost_on_a_small_disk(device, small_disk):
    device.environment["UROCE_RUNTIME_DIR"] = str(small_disk.path)
    assert "1 passed" in device.run(VERBS_API, "delivery", "all_to_all")
    assert_nothing_lost(device)


@pytest.mark.parametrize("has_bystander", [False, True])
def test_counters_add_up_after_both_ends_are_killed(device, run_delivery, has_bystander):
    if has_bystander:
        assert VerbsApp(device).do("write()") == [0]
    for _ in range(2):
        run_delivery("both_ends_are_killed")
        counters = device.stats()
        assert counters["port_missed_pkts"] > 0
        assert unaccounted(counters) == 0


def events(device):
    items = json.loads(device.stat("-j", "cmd", "/rdma/events,uroce0"))["items"]
    return {event["reason"]: event["detail"] for event in items.values()}


@pytest.mark.parametrize("gid", [0, 1])
@pytest.mark.parametrize("kind", ["rc", "uc", "ud"])
def test_a_peer_on_another_device_is_named_as_the_likely_cause(device, namespace, kind, gid):
    command = (f"ibv_{kind}_pingpong", "-g", gid, "-e")
    with LocalDevice(namespace.enter) as other:
        other.serve(*command, port=18515)
        client = device.start(*command, device.address)
        client.await_output(HINT)
        assert HINT in eventually(lambda: events(device).get("unknown_qp"), "the event")
        if kind == "rc":
            client.wait(status=1)
            assert HINT in events(device)["no_answer"]
        assert device.stats()["rcvd_pkts"] == other.stats()["rcvd_pkts"] == 0


def test_a_listener_on_another_device_is_named_as_the_likely_cause(device, namespace):
    rping = TOOLS["rping"]
    with LocalDevice(namespace.enter) as other:
        other.serve(*rping.server)
        device.start(*rping.client, device.address).wait(status=255)
    assert HINT in events(device)["no_listener"]


def test_an_address_on_another_device_is_named_as_the_likely_cause(device):
    device.start(*TOOLS["rping"].client, "192.0.2.2").wait(status=255)
    assert HINT in events(device)["unknown_address"]


def test_a_directory_of_the_first_release_opens_whole(device):
    """In that directory a pingpong ran with optional counters on, and then two ends were killed."""
    unpack_released("directory.tar.xz", device.directory)
    expected = json.loads((RELEASED / "counters.json").read_text())
    for group, counters in expected.items():
        found = device.stats(group)
        assert {name: found[name] for name in counters} == counters
    before = device.stats()
    assert "20 iters in" in device.pair(*TOOLS["rc_pingpong"].client, port=18515)[1]
    after = device.stats()
    assert after["rdma_sends"] == before["rdma_sends"] + 40
    assert unaccounted(after) == unaccounted(before)
