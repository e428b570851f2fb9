# SPDX-License-Identifier: BSD-3-Clause
"""uroce-sweep between running instances. test_manual.py has it start a uroce of its own."""

import re
import signal
import subprocess

import pytest

from harness import SOURCE, eventually

from .support import FAR
from .sweeps import UROCE_SWEEP, rows_of

SHORT = ["--seconds", 0.05, "--interval", 0.01, "--plot", "none"]


@pytest.fixture
def begin(tmp_path):
    """Starts a sweep in `tmp_path`, with the runtime directory of a Uroce."""
    processes = []

    def begin_one(uroce, *options):
        processes.append(subprocess.Popen(
            [UROCE_SWEEP, *map(str, options)], cwd=tmp_path, env=uroce.environment, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.PIPE))
        return processes[-1]

    yield begin_one
    for process in processes:
        process.kill()
        process.communicate()


def ending(process):
    errors = process.communicate(timeout=60)[1]
    return process.returncode, errors


def within(uroce):
    return ["--from", uroce.prefix, "--to", uroce.prefix]


def socket_of(uroce):
    return uroce.directory / "dpdk" / uroce.prefix / "dpdk_telemetry.v2"


def test_each_size_and_number_of_qps_has_a_row_that_the_peers_counters_bear_out(
        start_near, start_far, begin, tmp_path):
    far, near = start_far("--listen"), start_near()
    assert ending(begin(near, "--from", near.prefix, "--to", f"uroce0@{socket_of(far)}", *SHORT,
                        "--sizes", "1k-3K", "--qps", "2, 1", "--flows", 2, "--flow", "depth=4",
                        "--plot", "svg", "--output", "two.csv")) == (0, "")
    rows = rows_of(tmp_path / "two.csv")
    assert [(row["qps"], row["size"]) for row in rows] == [
        (qps, size) for qps in (1, 2) for size in (1024, 2048, 3072)]
    assert sum(row["received"] for row in rows) == far.stats()["rx_write_requests"]
    for row in rows:
        one, two = row["gbps_uroce0#1"], row["gbps_uroce0#2"]
        assert row["total_gbps"] == pytest.approx(one + two, rel=1e-4)
        assert row["total_gbps"] * 1e9 * row["seconds"] == pytest.approx(
            8 * row["size"] * row["received"], rel=1e-3)
        assert row["fairness"] == pytest.approx(
            (one + two) ** 2 / (2 * (one ** 2 + two ** 2)), abs=1e-3)
    plot = (tmp_path / "two.svg").read_text()
    assert all(text in plot for text in ("Jain", "total received", "2 QPs", "uroce0#2"))
    assert near.items("/rdma/flow/list") == {}


def test_only_what_arrives_counts_and_an_address_leaves_the_receivers_columns_empty(
        pair, begin, tmp_path):
    # Even the flow's first three messages overflow this, however slow the machine is.
    pair.ask("/rdma/bottleneck", "uroce1", rate=2, queue="6K")
    status = ending(begin(pair, "--from", pair.prefix, "--to", FAR, *SHORT, "--op", "send",
                          "--sizes", "4K", "--flow", "type=ud,pace=1000"))
    pair.ask("/rdma/bottleneck", "uroce1", "off")
    [row] = rows_of(tmp_path / "sweep.csv")
    assert status == (0, "") and (row["type"], row["drops"], row["marks"]) == ("ud", None, None)
    assert 0 < row["received"] == row["messages"] - row["lost"] < row["messages"]
    assert row["messages_per_s"] * row["seconds"] == pytest.approx(row["received"], rel=1e-3)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_leaves_the_instance_as_it_was(pair, begin, how):
    def settings():
        return [pair.ask(path, device) for path in ("/rdma/cc", "/rdma/bottleneck")
                for device in ("uroce0", "uroce1")]

    others = pair.add_flow(FAR, "write")
    pair.ask("/rdma/bottleneck", "uroce1", rate=7000, queue="2M")
    before = settings()
    sweep = begin(pair, *within(pair), "--seconds", 1000, "--flows", 2, "--flow", "depth=1",
                  "--dcqcn", "off", "--bottleneck", "rate=1000")
    eventually(lambda: [flow["state"] for flow in pair.items("/rdma/flow/list").values()] == [
        "ready", "running", "running"], "the sweep's flows")
    assert (pair.ask("/rdma/cc", "uroce0")["enable"], settings()[-1]["rate"]) == (0, 1000)
    sweep.send_signal(how)
    assert ending(sweep) == (128 + how, f"uroce-sweep: stopped by {how.name}\n")
    assert (list(pair.items("/rdma/flow/list")), settings()) == ([str(others)], before)
    pair.ask("/rdma/bottleneck", "uroce1", "off")


def test_a_failure_keeps_the_finished_runs_and_leaves_no_flow(pair, begin, tmp_path):
    status, errors = ending(begin(pair, *within(pair), *SHORT, "--op", "send", "--sizes", "4K,8K",
                                  "--flow", "type=ud"))
    assert status == 1 and "a datagram holds one MTU" in errors
    assert [row["size"] for row in rows_of(tmp_path / "sweep.csv")] == [4096]
    assert pair.items("/rdma/flow/list") == {}


@pytest.mark.parametrize("options, status, cause", [
    (["--sizes", "4,096"], 2, "'096' is not a number"), (["--qps", "4-1"], 2, "backwards"),
    (["--flow", "count=5"], 2, "--seconds"), (["--senders", 2], 2, "excludes"),
    (["--to", "nobody"], 1, "file prefix 'nobody'"), (["--to", "./none"], 1, "can't connect"),
    (["--to", "mlx5_0@PREFIX"], 1, "use uroce0, uroce1"), (["--output", "no/x"], 1, "can't write"),
    (["--to", FAR, "--bottleneck", "rate=1"], 1, "not an address"),
    (["--flows", 2, "--flow", "fault=bad_key"], 1, "the flow from uroce0@"),
], ids=str)
def test_a_mistake_gets_one_line_and_leaves_nothing(pair, begin, tmp_path, options, status, cause):
    options = [str(option).replace("PREFIX", pair.prefix) for option in options]
    result, errors = ending(begin(pair, *within(pair), *SHORT, *options))
    assert result == status and cause in errors and errors.count("\n") == 1
    assert pair.items("/rdma/flow/list") == {} and list(tmp_path.iterdir()) == []


def test_the_manual_has_the_options_of_the_help():
    def options_in(text, line):
        return {option for found in re.findall(line, text)
                for option in re.findall(r"--[a-z]+", found)}

    in_help = options_in(subprocess.check_output([UROCE_SWEEP, "--help"], text=True),
                         r"(?m)^  (-\S+(?: --\S+)?)")
    assert {"--from", "--help", "--plot"} <= in_help
    assert options_in((SOURCE / "doc/sweep.md").read_text(), r"(?m)^\| (`-.*?) \|") == in_help
    assert options_in((SOURCE / "doc/man/uroce-sweep.1.scd").read_text(),
                      r"(?m)^(\*-.*)\n\t") == in_help
