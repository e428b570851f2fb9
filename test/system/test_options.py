# SPDX-License-Identifier: BSD-3-Clause
"""The command line and the configuration file, and how the process ends."""

import os
import re
import signal

import pytest

from harness import PROGRAM, eventually

from .support import (FAR, NEAR, assert_done, assert_refused, replies, run, run_command,
                      wait_for_messages)

PORT = ["net_ring0"]
ADDR = f"--addr {NEAR}/24"

# Each command line, and what its error must name.
BAD_OPTIONS = {
    f"{ADDR} --colour": "--colour",
    f"{ADDR} stray": "stray",
    f"{ADDR} --mtu": "--mtu",
    "--addr 192.0.2.1": "192.0.2.1",
    "--addr 192.0.2.1/33": "192.0.2.1/33",
    "--addr 192.0.2.256/24": "192.0.2.256",
    "--addr somewhere/24": "somewhere",
    "--addr 224.0.0.1/24": "224.0.0.1",
    "--addr 0.0.0.0/24": "0.0.0.0",
    f"{ADDR} --addr {FAR}/24": "--addr",
    f"{ADDR} --mtu 100": "mtu",
    f"{ADDR} --mtu 1000000": "mtu",
    f"{ADDR} --mtu large": "large",
    f"{ADDR} --vlan 4096": "vlan",
    f"{ADDR} --gateway nowhere": "nowhere",
    f"{ADDR} --gateway 198.51.100.1": "198.51.100.1",
    f"{ADDR} --listen=everyone": "everyone",
    f"{ADDR} --listen-qps many": "many",
    f"{ADDR} --listen-memory 1X": "1X",
    f"{ADDR} --burst 0": "burst",
    f"{ADDR} --rxd -1": "rxd",
    f"{ADDR} --total-num-mbufs 1": "mbufs",
    f"{ADDR} --total-num-mbufs 10000000": "mbufs",
    f"{ADDR} --stats-period soon": "soon",
    f"{ADDR} --name a,b": "name",
    f"{ADDR} --name {'n' * 200}": "name",
    f"{ADDR} --config /nonexistent.ini": "/nonexistent.ini",
    f"{ADDR} --cmdline-file /nonexistent.cli": "/nonexistent.cli",
    f"{ADDR} --cmdline-file /usr": "/usr",
}
CONFIG = f"""\
name = lab
json = yes

[port0]
addr = {NEAR}/24, 192.0.2.3/24
mtu = 2200
"""
AS_SAVED = {
    "clean": lambda text: text,
    "CR": lambda text: text.replace("\n", "\r"),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0"),
    "quoted values": lambda text: re.sub(r"= *(.+)", r'= "\1"', text),
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "no last newline": str.rstrip,
    "comments": lambda text: "# first\n\n" + text.replace("\n", "  # why\n\n"),
    "indented": lambda text: re.sub(r"(?m)^(.+)$", r" \t\1 \t", text),
    "capitals": lambda text: re.sub(r"(?m)^\[?\w+", lambda word: word[0].upper(), text),
}
COMMANDS = f"""\
flow add uroce0 to {FAR} op write count 100 verify 1
start
wait 30
show flows
"""


@pytest.mark.parametrize("options", BAD_OPTIONS, ids=lambda options: options[-40:])
def test_a_bad_option_gets_one_line(options):
    assert_refused(run("-i", *options.split(), vdevs=PORT), BAD_OPTIONS[options])


def test_a_start_without_a_port_is_refused():
    assert_refused(run(), "port", "--pair")


def test_a_port_without_an_address_is_refused():
    assert_refused(run(vdevs=PORT), "--addr")


def test_a_bad_eal_option_fails():
    result = run_command(PROGRAM, "--no-pci", "--colour", "--", "--pair", "-i")
    assert 0 < result.returncode < 128 and "--colour" in result.stderr


@pytest.mark.parametrize("arguments", [["--help"], ["--", "--help"]])
def test_help_names_every_option(arguments):
    result = run_command(PROGRAM, *arguments)
    assert result.returncode == 0
    for option in """addr pair listen listen-qps listen-memory mtu gateway vlan rxd txd burst
            total-num-mbufs name interactive cmdline-file json stats-period busy-poll
            config""".split():
        assert f"--{option}" in result.stdout


@pytest.mark.parametrize("confine", [[], ["taskset", "-c", max(os.sched_getaffinity(0))]],
                         ids=["all CPUs", "one CPU"])
def test_no_arguments_means_a_pair_and_a_console(confine):
    result = run_command(*confine, PROGRAM, stdin=COMMANDS)
    assert result.returncode == 0, result.stderr
    assert re.search(r"\bdone\b", result.stdout)


@pytest.mark.parametrize("options", [
    "--rxd 64 --txd 64 --burst 1", "--burst 256 --total-num-mbufs 16384", "--busy-poll"])
def test_tuning_options_carry_traffic(start, options):
    uroce = start("--pair", *options.split())
    assert_done(uroce.run_flow(FAR, "write", size="64K", count=200, verify=1), 200)


def test_stats_period_prints_rates(start):
    uroce = start("--pair", "--stats-period", 0.1)
    eventually(lambda: uroce.output.count("uroce1") >= 3, "three periods")


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM], ids=lambda how: how.name)
def test_a_signal_ends_uroce_with_status_0_even_under_traffic(start, how):
    uroce = start("--pair", lcores=2)
    wait_for_messages(uroce, uroce.start_flow(FAR, "write", size="64K", qps=4))
    uroce.stop(how)
    assert uroce.process.returncode == 0


@pytest.mark.parametrize("saved", AS_SAVED)
def test_a_configuration_file_works_as_people_save_it(tmp_path, saved):
    path = tmp_path / "uroce.ini"
    path.write_bytes(AS_SAVED[saved](CONFIG).encode())
    result = run("--config", path, "-i", vdevs=PORT, stdin="show device lab0\n")
    assert result.returncode == 0, result.stderr
    [device] = replies(result)
    assert (device["addrs"], device["mtu"]) == ([f"{NEAR}/24", "192.0.2.3/24"], 2200)


@pytest.mark.parametrize("line, word", [
    ("colour = red", "colour"), ("mtu = large", "large"), ("gateway = 1.2.3", "1.2.3"),
    ("[port0", ""), ("no equals sign", ""), ("listen = maybe", "yes, no or a prefix"),
    ("gateway = 198.51.100.1", "subnet"), ("optional-counters = colour", "colour")])
def test_a_mistake_in_a_configuration_file_is_given_with_its_line(tmp_path, line, word):
    path = tmp_path / "uroce.ini"
    path.write_text(f"[port0]\naddr = {NEAR}/24\n{line}\n")
    assert_refused(run("--config", path, "-i", vdevs=PORT), f"{path}:3", word)


@pytest.mark.parametrize("saved", AS_SAVED)
def test_a_command_file_works_as_people_save_it(tmp_path, saved):
    path = tmp_path / "commands"
    path.write_bytes(AS_SAVED[saved](COMMANDS).encode())
    result = run("--pair", "--json", "--cmdline-file", path)
    assert result.returncode == 0, result.stderr
    added, started, flows = replies(result)
    assert started == {"flows": 1}
    assert_done(flows["items"][str(added["id"])], 100)


@pytest.mark.parametrize("commands, status", [
    ("", 0),
    ("quit\nnonsense\n", 0),
    ("nonsense\nshow devices\n", 1),
    ("show device uroce7\nquit\n", 1),
    (f"flow add uroce0 to {FAR} op write fault bad_key\nstart\nwait\n", 1),
    (f"flow add uroce0 to {FAR} op write fault bad_key\nstart\nwait\nflow del 1\n", 1),
    (f"flow add uroce0 to {FAR} op write rate 10\nstart\nwait 0.05\n", 1),
    (f"flow add uroce0 to {FAR} op write\nstart\nsleep 0.1\nstop\nwait\n", 0),
], ids=["empty", "quit", "bad command", "failed command", "failed flow", "failed and deleted flow",
        "wait runs out", "stopped flow"])
def test_a_command_file_fails_if_a_command_or_a_flow_did(tmp_path, commands, status):
    path = tmp_path / "commands"
    path.write_text(commands)
    result = run("--pair", "--cmdline-file", path)
    assert result.returncode == status, result.stderr


def test_a_mistake_in_a_command_file_is_given_with_its_line(tmp_path):
    path = tmp_path / "commands"
    path.write_text("# first\nshow devices\nshow device uroce7\n")
    assert_refused(run("--pair", "--cmdline-file", path), f"{path}:3", "uroce7")


def test_the_console_follows_a_command_file(tmp_path):
    path = tmp_path / "commands"
    path.write_text(f"flow add uroce0 to {FAR} op write\n")
    added, deleted = replies(run("--pair", "--json", "-i", "--cmdline-file", path,
                                 stdin="flow del 1\n"))
    assert (added, deleted) == ({"id": 1}, {"flows": 1})
