# SPDX-License-Identifier: BSD-3-Clause
"""Huge counter values, and statistics groups that are new, slow or broken, in every interface."""

import fcntl
import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import UROCE_STAT, CommandError, eventually

from .console import Console
from .monitors import exporting, free_address, get, running, samples
from .support import FAR, LONG_ACK_TIMEOUT, TRAFFIC, assert_done, assert_ends_agree, rigged, traffic

PORT = "class/infiniband/uroce0/ports/1"


def stat(uroce, *words):
    return subprocess.run([UROCE_STAT, *words], env=uroce.environment, capture_output=True,
                          text=True, timeout=30, check=True).stdout


def number_in(path):
    return int(path.read_text()) if path.exists() else None


def table(text):
    """The values in one of the console's tables, by name."""
    rows = re.findall(r"^(\w+) +([\d,]+) ", text, re.MULTILINE)
    return {name: int(value.replace(",", "")) for name, value in rows}


@pytest.mark.parametrize("power", [32, 53, 63])
@pytest.mark.parametrize("options", [[], ["--json"]], ids=["text", "json"])
def test_values_cross_a_power_of_two_exactly(start, tmp_path, power, options):
    # The preset is odd, so that no double holds the results. The flow takes it past the power.
    preset = 2**power - 51
    console = Console(start, tmp_path / "pipe", *options, program=rigged(RIG_PRESET=preset))
    uroce = console.uroce
    flow = uroce.add_flow(FAR, "write", count=100, depth=1, timeout=LONG_ACK_TIMEOUT)
    uroce.wait_flow(flow, "ready")
    assert_ends_agree(uroce, uroce, "uroce1")
    # A REQ and an RTU went out, and a REP came in, of 308 bytes each.
    connected = [preset + 2, preset + 1, preset + 2 * 308, preset + 308]
    assert traffic(uroce.stats()) == connected
    uroce.ask("/rdma/flow/start", flow)
    assert_done(uroce.wait_flow(flow), 100)
    expected = [value + 100 * each for value, each in zip(connected, (1, 1, 124, 48))]

    assert traffic(uroce.stats()) == traffic(uroce.stats(lcore=0)) == expected
    show = console.reply if options else lambda line: table(console.text(line))
    assert traffic(show("show stats uroce0")) == expected
    [link] = json.loads(stat(uroce, "-j", "show", "link", "uroce0/1"))
    assert traffic(link) == expected
    assert f" sent_bytes {expected[2]} " in stat(uroce, "show", "link", "uroce0/1")
    port = tmp_path / "sys" / PORT
    with running(UROCE_STAT, "sysfs", tmp_path / "sys", runtime=uroce.directory):
        files = [*(port / "hw_counters" / name for name in TRAFFIC),
                 port / "counters" / "port_xmit_data"]
        eventually(lambda: all(map(number_in, files)), "the tree")
        assert list(map(number_in, files)) == [*expected, expected[2] // 4]


@pytest.fixture
def lock(tmp_path):
    with (tmp_path / "lock").open("w") as file:
        yield file


@pytest.fixture
def console(start, tmp_path, lock):
    return Console(start, tmp_path / "pipe", program=rigged(RIG_LOCK=lock.name))


def test_a_new_group_shows_in_every_interface_beside_a_broken_one(console, tmp_path):
    uroce, values = console.uroce, {"answers": 42, "waiting": 0}
    assert "extra" in uroce.ask("/rdma/info", "uroce0")["groups"]
    assert uroce.stats(group="extra") == values
    described = uroce.items("/rdma/stats/desc", "uroce0", group="extra")
    assert [entry["kind"] for entry in described.values()] == ["counter", "gauge"]
    assert table(console.text("show stats uroce0 extra")) == values
    assert "Always 42" in console.text("show counters uroce0 extra")
    assert '"answers"' in stat(uroce, "-j", "cmd", "/rdma/stats,uroce0,group=extra")

    address = free_address()
    with exporting(uroce.directory, address):
        exported = {series.partition("{")[0]: value for series, value
                    in samples(get(address, "/metrics")[1]).items() if '"uroce0"' in series}
    assert (exported["rdma_extra_answers_total"], exported["rdma_extra_waiting"]) == ("42", "0")
    assert "rdma_sent_pkts_total" in exported
    assert [name for name in exported if name.startswith("rdma_broken_")] == []

    port = tmp_path / "sys" / PORT
    with running(UROCE_STAT, "sysfs", tmp_path / "sys", runtime=uroce.directory):
        assert eventually(lambda: number_in(port / "extra" / "answers"), "the tree") == 42
        assert number_in(port / "hw_counters" / "sent_pkts") == 0
        assert number_in(port / "broken" / "answers") is None


def test_a_broken_provider_fails_only_its_own_group(console):
    uroce = console.uroce
    for _ in range(2):  # a failure leaves no snapshot to serve
        with pytest.raises(CommandError, match="broken: Input/output error"):
            uroce.telemetry.stats(group="broken")
    for group in set(uroce.ask("/rdma/info", "uroce0")["groups"]) - {"broken"}:
        assert uroce.stats(group=group)
    console.text("clear stats all")
    assert table(console.text("show stats uroce0 extra"))["answers"] == 0
    assert "Input/output error" not in uroce.log
    assert "Input/output error" in console.text("show stats uroce0 broken") + uroce.log


def test_a_slow_provider_delays_no_other_group_and_no_lcore(console, lock):
    uroce = console.uroce
    uroce.ask("/rdma/stats/lifespan", "uroce0", group="slow", ms=10_000)
    fcntl.flock(lock, fcntl.LOCK_EX)
    with ThreadPoolExecutor(3) as pool:
        try:
            readers = [pool.submit(uroce.connect().stats, group="slow") for _ in range(3)]
            eventually(lambda: uroce.stats(group="extra")["waiting"], "the provider to be called")
            assert_done(uroce.run_flow(FAR, "write", count=1000, verify=1), 1000)
            for group in set(uroce.ask("/rdma/info", "uroce0")["groups"]) - {"broken", "slow"}:
                assert uroce.stats(group=group)
            assert table(console.text("show stats uroce0"))["sent_pkts"] >= 1000
            assert not any(reader.done() for reader in readers)
        finally:
            fcntl.flock(lock, fcntl.LOCK_UN)
    assert [reader.result()["answers"] for reader in readers] == [42] * 3
    cache = uroce.ask("/rdma/stats/lifespan", "uroce0", group="slow")
    assert (cache["refreshes"], cache["hits"]) == (1, 2)
