# SPDX-License-Identifier: BSD-3-Clause
"""Optional counters start off, count only while on, and keep their values while off."""

import pytest

from harness import CommandError

from .console import Console
from .support import (FAR, LONG_ACK_TIMEOUT, assert_done, assert_refused, run, start_load,
                      wait_for_more)


def optional(uroce, device="uroce0"):
    descriptions = uroce.items("/rdma/stats/desc", device)
    return {name: entry["enabled"] for name, entry in descriptions.items() if entry["optional"]}


def enabled(uroce, device="uroce0"):
    """The optional counters that are described as enabled. Exactly those must have a value."""
    states = optional(uroce, device)
    names = {name for name, on in states.items() if on}
    assert states.keys() & uroce.stats(device).keys() == names
    return names


@pytest.fixture(params=["telemetry", "console"])
def switchable(request, start, tmp_path):
    """A uroce, and a function that turns counters of uroce0 on or off and returns the enabled set.
    """
    console = Console(start, tmp_path / "pipe", "--json")

    def switch(names, state):
        if request.param == "console":
            reply = console.reply(f"set counter uroce0 {names} {state}")
            if "error" in reply:
                raise CommandError(reply["error"])
        else:
            path = {"on": "/rdma/stats/enable", "off": "/rdma/stats/disable"}[state]
            reply = console.uroce.ask(path, "uroce0", names)
        assert set(reply["enabled"]) == enabled(console.uroce)
        return set(reply["enabled"])

    return console.uroce, switch


def test_a_counter_has_exactly_what_happened_while_it_was_on(switchable):
    uroce, switch = switchable
    start_load(uroce)
    assert enabled(uroce) == set()
    assert switch("tx_op_write_only", "on") == {"tx_op_write_only"}
    # The load has only writes, so all reads come from these flows.
    for state, count in (("off", 1), ("on", 20), ("off", 300), ("on", 4000), ("off", 5)):
        assert switch("tx_op_read_request", state) - {"tx_op_read_request"} == {"tx_op_write_only"}
        assert_done(uroce.run_flow(FAR, "read", count=count, timeout=LONG_ACK_TIMEOUT), count)
        wait_for_more(uroce, "tx_op_write_only")
    with pytest.raises(CommandError, match="is off"):
        uroce.stats(name="tx_op_read_request")
    switch("tx_op_read_request", "on")
    assert uroce.stats()["tx_op_read_request"] == 4020
    assert enabled(uroce, "uroce1") == set()


@pytest.mark.parametrize("bad", ["sent_pkts", "nonsense", "drop_*"])
def test_one_bad_name_changes_nothing(switchable, bad):
    uroce, switch = switchable
    switch("rdma_tx_bytes", "on")
    for names, state in (("rdma_rx_bytes", "on"), ("rdma_tx_bytes", "off")):
        with pytest.raises(CommandError) as error:
            switch(f"{names},{bad}", state)
        assert bad in str(error.value)
        assert enabled(uroce) == {"rdma_tx_bytes"}


def test_all_and_patterns_name_several_counters(switchable):
    uroce, switch = switchable
    everything = set(optional(uroce))
    assert switch("rdma_tx_*", "on") == {"rdma_tx_packets", "rdma_tx_bytes"}
    assert switch("all", "on") == everything
    assert everything - switch("rdma_*_bytes", "off") == {"rdma_tx_bytes", "rdma_rx_bytes"}
    assert switch("all", "off") == set()


@pytest.mark.threads
def test_switching_under_load_makes_no_value_fall_and_fails_no_flow(start):
    uroce = start("--pair", lcores=2)
    flow = start_load(uroce, qps=8)
    last = None
    for _ in range(20):
        uroce.ask("/rdma/stats/enable", "uroce0", "all")
        wait_for_more(uroce, "rdma_tx_packets")
        now = uroce.stats()
        assert [name for name in last or [] if now[name] < last[name]] == []
        last = now
        uroce.ask("/rdma/stats/disable", "uroce0", "all")
    assert (uroce.flow(flow)["state"], uroce.flow(flow)["errors"]) == ("running", 0)


def test_the_configuration_file_enables_counters_from_the_first_packet(start, tmp_path):
    config = tmp_path / "uroce.conf"
    config.write_text("pair = yes\noptional-counters = rdma_tx_packets, rdma_rx_*\n")
    uroce = start("--config", config)
    for device in ("uroce0", "uroce1"):
        assert enabled(uroce, device) == {"rdma_tx_packets", "rdma_rx_packets", "rdma_rx_bytes"}
    assert_done(uroce.run_flow(FAR, "write", count=100, timeout=LONG_ACK_TIMEOUT), 100)
    assert uroce.stats()["rdma_tx_packets"] == uroce.stats("uroce1")["rdma_rx_packets"] == 100
    uroce.ask("/rdma/stats/disable", "uroce0", "rdma_rx_*")
    assert enabled(uroce) == {"rdma_tx_packets"}


def test_a_section_of_the_file_has_counters_of_its_own(start, tmp_path):
    config = tmp_path / "uroce.conf"
    config.write_text("optional-counters = rdma_tx_bytes\n[port0]\naddr = 192.0.2.1/24\n"
                      "[port1]\naddr = 192.0.2.2/24\noptional-counters = rdma_rx_bytes\n")
    uroce = start("--config", config, vdevs=["net_ring0", "net_ring1"])
    assert (enabled(uroce), enabled(uroce, "uroce1")) == ({"rdma_tx_bytes"}, {"rdma_rx_bytes"})


@pytest.mark.parametrize("bad", ["sent_pkts", "nonsense"])
def test_a_bad_name_at_the_start_is_refused(bad):
    assert_refused(run("--pair", "--optional-counters", f"rdma_tx_bytes,{bad}"), bad)
