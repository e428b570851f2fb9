# SPDX-License-Identifier: BSD-3-Clause
"""A runtime directory of the first release opens whole, whoever opens it first.

released/every_slot.tar.xz was made by that release. Three processes used a manual set and two
automatic ones, and two of them failed a write and were killed. Then a different number was added to
every slot of their slabs, and of set 1. every_slot.json has that release's own replies: the values
with all optional counters on, and the settings as they were left.
"""

import fcntl
import itertools
import json
import struct
import subprocess

import pytest

from harness.release import PAGE
from harness.verbs import FLOCK, UROCE_STAT

from .app import VerbsApp
from .archives import RELEASED, unpack_released
from .test_stats import refusal

EXPECTED = json.loads((RELEASED / "every_slot.json").read_text())
PORT = EXPECTED["values"]["stats,uroce0,group=hw_counters"]
POLL = "stats,uroce0,group=poll"


def unpack(directory):
    unpack_released("every_slot.tar.xz", directory)


@pytest.fixture
def old_device(device):
    unpack(device.directory)
    return device


def request(device, text):
    return json.loads(device.stat("-j", "cmd", f"/rdma/{text}"))


def assert_has(found, expected):
    """A later release may add keys, and one without on-demand paging leaves its counters out."""
    names = [name for name in expected if name in found or not name.startswith("page_")]
    assert {name: found[name] for name in names} == {name: expected[name] for name in names}


def assert_settings_and_events_are_there(device):
    for text in "set/list,uroce0", "set/mode,uroce0", "events,uroce0", "qp/list,uroce0":
        assert request(device, text) == EXPECTED["replies"][text]
    info = request(device, "info,uroce0")
    assert (info["state"], info["started"]) == (
        "down", EXPECTED["replies"]["info,uroce0"]["started"])
    for group, lifespan in EXPECTED["lifespans"].items():
        assert request(device, f"stats/lifespan,uroce0,group={group}")["ms"] == lifespan
    described = request(device, "stats/desc,uroce0")["items"]
    assert [name for name in PORT
            if name in described and not described[name]["enabled"]] == EXPECTED["disabled"]


def assert_values_are_there(device, but=None):
    request(device, "stats/enable,uroce0,all")
    for text, values in EXPECTED["values"].items():
        if text != but:
            assert_has(request(device, text), values)


def test_uroce_stat_opens_it_first(old_device):
    assert_settings_and_events_are_there(old_device)
    assert_values_are_there(old_device)


def test_verbs_programs_open_it_first_and_at_once(old_device):
    script = "from pyverbs import device, pd; pd.PD(device.Context(name='uroce0'))"
    for program in [old_device.start("/usr/bin/python3", "-c", script) for _ in range(3)]:
        program.wait()
    assert_settings_and_events_are_there(old_device)
    assert_values_are_there(old_device, but=POLL)
    assert request(old_device, POLL)["polls"] > EXPECTED["values"][POLL]["polls"]


def test_new_counts_add_to_the_old_under_the_old_settings(old_device):
    request(old_device, "link,uroce0,state=up")
    app = VerbsApp(old_device)
    assert app.do("write(2)") == [0, 0]
    assert request(old_device, "qp/list,uroce0")["items"][str(app.qpn)]["set"] == 4
    assert old_device.stats("iw_stats")["tcpCurrEstab"] == 1
    request(old_device, "stats/enable,uroce0,all")
    found = old_device.stats()
    gains = {"sent_pkts": 2, "rdma_rx_packets": 2, "rdma_tx_packets": 0, "port_missed_pkts": 0}
    assert {name: found[name] - PORT[name] for name in gains} == gains


def test_it_stays_as_it_is_while_an_old_process_runs(old_device):
    path = old_device.directory / "uroce0" / "ledger"
    before = path.read_bytes()
    with open(path, "r+b") as file:
        # The two locks of the first release's process 0.
        fcntl.fcntl(file, fcntl.F_OFD_SETLK, struct.pack(FLOCK, fcntl.F_WRLCK, 0, 0, 2, 0))
        assert "an older uroce still uses" in refusal(old_device, "show")
        assert "an older uroce still uses" in old_device.start("ibv_rc_pingpong").wait(1)
        assert path.read_bytes() == before
    assert_values_are_there(old_device)


@pytest.mark.skipif(PAGE > 4096, reason="a large page has room for several steps of the migration")
def test_a_full_disk_is_named_and_loses_nothing(device, small_disk):
    device.environment["UROCE_RUNTIME_DIR"] = str(small_disk.path)
    unpack(small_disk.path)
    # One free page at a time, so each try ends at a later step of the migration. The first step,
    # in which the table of processes grows, takes ten.
    for tries in itertools.count():
        with small_disk.full(10 if tries == 1 else 1):
            result = subprocess.run([UROCE_STAT, "show"], env=device.environment, text=True,
                                    capture_output=True)
        if result.returncode == 0:
            break
        assert "No space left on device" in result.stderr and tries < 100
    assert tries > 3
    assert_settings_and_events_are_there(device)
    assert_values_are_there(device)
