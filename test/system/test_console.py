# SPDX-License-Identifier: BSD-3-Clause
"""The console, on a pipe and on a terminal."""

import os
import re
import signal

import pytest

from harness import PROGRAM, eal_options

from .support import FAR, assert_done, error_lines, replies, run
from .terminal import PROMPT, Terminal

WRITE = f"flow add uroce0 to {FAR} op write"
RUN = "start\nwait 30\n"
UP, CTRL_C, CTRL_D = "\x1b[A", "\x03", "\x04"

# Each command line, and what its error must name.
BAD_COMMANDS = {
    "nonsense": "nonsense",
    "show nonsense": "nonsense",
    "show device": "device",
    "show device uroce7": "uroce7",
    "show devices please": "please",
    "show stats uroce0 nope": "nope",
    "show qp uroce0 many": "many",
    "flow del": "id",
    "flow del 77": "77",
    "start 77": "77",
    f"{WRITE} size": "size",
    f"{WRITE} size huge": "huge",
    f"{WRITE} colour red": "colour",
    "flow add uroce0 to 192.0.2.999 op write": "192.0.2.999",
    "sleep": "seconds",
    "sleep -1": "-1",
    "wait forever": "forever",
    "%s%s%n": "%s%s%n",
    "x" * 100_000: "",
}


def console(commands, *options):
    return run("--pair", "-i", *options, stdin=commands)


def test_each_bad_command_gets_one_line_and_the_console_goes_on():
    result = console("\n".join([*BAD_COMMANDS, "show devices"]))
    assert "uroce1" in result.stdout
    assert len(error_lines(result)) == len(BAD_COMMANDS), result.stderr
    for word, line in zip(BAD_COMMANDS.values(), error_lines(result)):
        assert word in line.lower()


def test_with_json_each_bad_command_is_an_error_object():
    *errors, devices = replies(console("\n".join([*BAD_COMMANDS, "show devices"]), "--json"))
    assert [list(error) for error in errors] == len(BAD_COMMANDS) * [["error"]]
    assert devices == ["uroce0", "uroce1"]


def test_an_error_does_not_pass_control_characters_to_the_terminal():
    result = console("show device \x1b[2Jx\n")
    assert "[2Jx" in result.stderr and "\x1b" not in result.stdout + result.stderr


def test_json_prints_one_reply_for_each_command_that_has_one():
    result = console(f"{WRITE} count 100 qps 200\n{RUN}sleep 0.02\nhelp\nshow flows\n"
                     "show stats uroce1\nshow qps uroce1\nshow counters uroce1\nquit\n", "--json")
    added, started, flows, stats, qps, counters = replies(result)
    assert (result.returncode, added, started) == (0, {"id": 1}, {"flows": 1})
    assert_done(flows["items"]["1"], 100)
    assert stats["rx_write_requests"] == 100
    assert len([qp for qp in qps["items"].values() if qp["type"] == "RC"]) == 200
    assert counters["items"].keys() >= stats.keys()


def test_counters_are_current_as_soon_as_wait_returns():
    result = console(f"show stats uroce1\n{WRITE} count 7\n{RUN}show stats uroce1\n", "--json")
    assert replies(result)[-1]["rx_write_requests"] == 7


def test_clear_stats_moves_the_baseline():
    output = console(f"{WRITE} count 70\n{RUN}show stats uroce1\nclear stats all\n"
                     f"{RUN}show stats uroce1\n{RUN}show stats uroce1\n").stdout
    assert re.findall(r"rx_write_requests +(\d+)", output) == ["70", "70", "140"]


def test_clear_stats_is_exact_behind_an_old_snapshot():
    output = console(f"set lifespan uroce1 10000\n{WRITE} count 70\nshow stats uroce1\n{RUN}"
                     "clear stats all\nshow stats uroce1\nset lifespan uroce1 0\n"
                     f"show stats uroce1\n{RUN}show stats uroce1 name RX_WRITE_REQUESTS\n").stdout
    assert re.findall(r"rx_write_requests +(\d+)", output) == ["0", "0", "0", "70"]


@pytest.fixture
def terminal(tmp_path):
    command = [PROGRAM, *eal_options("test"), "--no-telemetry", "--", "--pair", "-i"]
    environment = {**os.environ, "TERM": "xterm", "RUNTIME_DIRECTORY": str(tmp_path)}
    with Terminal(command, environment) as opened:
        opened.expect(PROMPT)
        yield opened


def test_help_lists_the_commands(terminal):
    text = terminal.enter("help")
    for command in ("show devices", "show stats", "show qps", "flow add", "wait", "quit"):
        assert command in text


def test_tab_completes_commands_and_devices(terminal):
    assert "uroce1" in terminal.enter("sh\tdevices")
    terminal.type("show stats \t\t\t")
    terminal.expect("uroce1")


def test_the_up_arrow_recalls_a_line(terminal):
    terminal.enter(WRITE)
    terminal.enter(UP)
    assert terminal.enter("show flows").count("write") == 2


def test_tables_fit_80_columns(terminal):
    for line in (f"{WRITE} size 64K count 1000 qps 2", "start", "wait"):
        terminal.enter(line)
    for line in ("help", "show devices", "show device uroce0", "show flows", "show stats all",
                 "show qps uroce0", "show counters uroce0"):
        assert [row for row in terminal.enter(line).splitlines() if len(row) > 80] == []


def test_a_long_flow_shows_its_progress_and_ctrl_c_returns_to_the_prompt(terminal):
    terminal.enter(f"{WRITE} count 100000 rate 1000")
    terminal.enter("start")
    terminal.type("wait\r")
    terminal.expect(r"\d ?%")
    terminal.type(CTRL_C)
    terminal.expect(PROMPT)
    assert "uroce1" in terminal.enter("show devices")


@pytest.mark.parametrize("ending", ["quit\r", CTRL_D, signal.SIGTERM], ids=repr)
def test_the_terminal_is_left_as_it_was_found(terminal, ending):
    assert not terminal.has_original_modes()
    if isinstance(ending, str):
        terminal.type(ending)
    else:
        terminal.process.send_signal(ending)
    assert terminal.process.wait(30) == 0
    assert terminal.has_original_modes()


def test_number_columns_align_even_if_the_first_row_lacks_them():
    result = run("--pair", "-i", stdin=f"""
        flow add uroce0 to {FAR} op write count 1
        flow add uroce0 to {FAR} op write count 1 odp 1
        start
        wait
        show mrs uroce0""")
    if "odp:" in result.stderr:
        pytest.skip(f"no on-demand paging: {result.stderr.splitlines()[-1]}")
    table = result.stdout.splitlines()[-3:]
    assert table[0].startswith("mr ") and table[1].endswith("-")
    heading, *rows = ([word.end() for word in re.finditer(r"\S+", line)][1:] for line in table)
    assert rows == [heading, heading]
