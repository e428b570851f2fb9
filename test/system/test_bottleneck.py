# SPDX-License-Identifier: BSD-3-Clause
"""The commands for the bottleneck and for DCQCN, and real flows through the queue."""

import time

import pytest

from harness import CommandError, eventually

from .support import (FAR, LONG_ACK_TIMEOUT, add_ready_flow, assert_done, replies, run, start_load,
                      wait_for_more)
from .test_impair import balanced_counters, changes, end_all

OFF = {"enabled": 0, "rate": 0, "queue": 0, "ecn_min": 0, "ecn_max": 0}
DEFAULT = {"enabled": 1, "rate": 100, "queue": 1 << 20, "ecn_min": 5000, "ecn_max": 200000}


@pytest.fixture
def pair(pair):
    yield pair
    pair.ask("/rdma/bottleneck", "uroce1", "off")
    pair.ask("/rdma/cc", "uroce0", "reset")
    end_all(pair)


def test_settings_stay_until_off_and_a_bad_command_changes_none(pair):
    def bottleneck(*words, **keys):
        return pair.ask("/rdma/bottleneck", "uroce1", *words, **keys)

    assert bottleneck() == OFF
    with pytest.raises(CommandError, match="give it a rate"):
        bottleneck(queue="1M")
    assert bottleneck(rate=100) == DEFAULT
    for keys, cause in [({"rate": 0}, "rate"), ({"queue": "1G"}, "queue"),
                        ({"ecn_min": 2, "ecn_max": 1}, "ecn_min 2 is above ecn_max 1")]:
        with pytest.raises(CommandError, match=cause):
            bottleneck(**keys)
    assert bottleneck() == DEFAULT
    assert bottleneck(queue=8000) == {**DEFAULT, "queue": 8000, "ecn_min": 1000, "ecn_max": 4000}
    assert bottleneck(ecn_min=6000)["ecn_max"] == 6000
    assert bottleneck("off", rate=100) == DEFAULT
    assert bottleneck("off") == OFF


def test_dcqcns_parameters_stay_until_a_reset(pair):
    default = pair.ask("/rdma/cc", "uroce0")
    assert (default["enable"], default["np_min_time_between_cnps"]) == (1, 50)
    pair.ask("/rdma/cc", "uroce0", rp_ai_rate=5)
    with pytest.raises(CommandError, match="np_cnp_dscp '64' is out of range"):
        pair.ask("/rdma/cc", "uroce0", rp_ai_rate=6, np_cnp_dscp=64)
    assert pair.ask("/rdma/cc", "uroce0", enable="off") == {**default, "enable": 0, "rp_ai_rate": 5}
    assert pair.ask("/rdma/cc", "uroce1") == pair.ask("/rdma/cc", "uroce0", "reset") == default


def test_the_console_has_the_same_commands():
    first, second = replies(run("--pair", "--json", "-i",
                                stdin="bottleneck uroce1 rate 100\nset cc uroce0 rp_gd 10\n"))
    assert (first, second["rp_gd"]) == (DEFAULT, 10)


def test_flows_are_marked_and_slowed_and_every_frame_is_counted(pair):
    before = balanced_counters(pair)
    pair.ask("/rdma/bottleneck", "uroce1", rate=200)
    began = time.monotonic()
    assert_done(pair.run_flow(FAR, "write", size="64K", count=100, qps=5, verify=1), 100)
    assert time.monotonic() - began > 100 * 65536 * 8 / 200e6
    near, far = changes(before, balanced_counters(pair))
    assert far["bottleneck_marked"] == far["np_ecn_marked_roce_packets"] > 0
    assert near["rp_cnp_handled"] == far["np_cnp_sent"] > 0


def test_a_link_that_goes_down_loses_the_frames_that_wait(pair):
    flow = add_ready_flow(pair, "write", size="1M", count=1, timeout=LONG_ACK_TIMEOUT)
    before = balanced_counters(pair)
    pair.ask("/rdma/bottleneck", "uroce1", rate=1)
    pair.ask("/rdma/flow/start", flow)
    eventually(lambda: pair.stats("uroce1")["bottleneck_queue_bytes"] > 900000, "a full queue")
    pair.ask("/rdma/link", "uroce1", state="down")
    _, far = changes(before, balanced_counters(pair))
    pair.ask("/rdma/link", "uroce1", state="up")
    assert far["drop_link_down"] > 0


def test_without_dcqcn_the_queue_fills_and_drops(pair):
    pair.ask("/rdma/cc", "uroce0", enable=0)
    pair.ask("/rdma/bottleneck", "uroce1", rate=30)
    start_load(pair, size="64K", qps=5)
    eventually(lambda: pair.stats("uroce1")["bottleneck_queue_bytes"] > 900000, "a full queue")
    wait_for_more(pair, "drop_bottleneck", "uroce1")
    wait_for_more(pair, "rp_cnp_ignored")
