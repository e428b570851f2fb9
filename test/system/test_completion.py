# SPDX-License-Identifier: BSD-3-Clause
"""The files in config/completions, typed at in an interactive bash."""

import os
import re
import subprocess

import pytest

from harness import PROGRAM, SOURCE, UROCE_RUN, UROCE_STAT

from .support import run_command
from .test_help import EACH_PROGRAM, answer, options_of

INSERT_COMPLETIONS = "\x1b*"
GO_TO_START = "\x01"


@pytest.fixture
def offers(tmp_path):
    """Gives the words that can replace the last of a line, in a directory with two entries."""
    directory = tmp_path / "work"
    (directory / "tree").mkdir(parents=True)
    (directory / "two.conf").touch()
    path = [*(str(program.parent) for program in (PROGRAM, UROCE_RUN, UROCE_STAT)), os.defpath]
    environment = {
        "PATH": ":".join(path), "HOME": tmp_path, "INPUTRC": os.devnull, "TERM": "dumb",
        "BASH_COMPLETION_USER_DIR": SOURCE / "config",
        "RUNTIME_DIRECTORY": tmp_path, "UROCE_RUNTIME_DIR": tmp_path,
    }
    subprocess.run([UROCE_STAT, *"-f local qp set link uroce0/1 auto off".split()],
                   env=environment, check=True)

    def complete(line):
        keys = (". /usr/share/bash-completion/bash_completion\n"
                f"{line}{INSERT_COMPLETIONS}{GO_TO_START}echo \n")
        output = subprocess.run(["bash", "--norc", "-i"], input=keys, env=environment, text=True,
                                cwd=directory, capture_output=True, start_new_session=True,
                                timeout=60, check=True).stdout
        return set(output.split()[line.count(" "):])

    return complete


@pytest.mark.parametrize("line, expected", [
    ("uroce --list", "--listen --listen-qps --listen-memory"),
    ("uroce -l 0-1 -- --pair --js", "--json"),
    ("uroce --listen --pai", "--pair"),
    ("uroce --config tw", "two.conf"),
    ("uroce --config=tw", "--config=two.conf"),
    ("uroce --mtu ", ""),
    ("uroce-run --i", "--iface --impair"),
    ("uroce-run --iface l", "lo"),
    ("uroce-run --capture tw", "two.conf"),
    ("uroce-run --mtu ", ""),
    ("uroce-run uroce-st", "uroce-stat"),
    ("uroce-run --require-traffic uroce-st", "uroce-stat"),
    ("uroce-run --eal '--no-pci' --req", "--require-traffic"),
    ("uroce-run --impair loss=1 --addr=2001:db8::1/64 uroce-st", "uroce-stat"),
    ("uroce-run --impair loss=1 uroce-stat ev", "events"),
    ("uroce-stat s", "show set sysfs"),
    ("uroce-stat -j -f local e", "events export"),
    ("uroce-stat -f ", ""),
    ("uroce-stat --", "--file-prefix --json --pretty --help --version"),
    ("uroce-stat top --s", "--sort"),
    ("uroce-stat --interval 2 t", "top"),
    ("uroce-stat top --qps ", ""),
    ("uroce-stat export --listen 127.0.0.1:9879 --m", "--mrs"),
    ("uroce-stat top --sort ", "auto trouble bytes packets qpn"),
    ("uroce-stat sysfs t", "tree"),
    ("uroce-stat show link ", "uroce0/1"),
    ("uroce-stat -f absent show link ", ""),
    ("uroce-stat show link uroce0/1 group i", "iw_stats"),
    ("uroce-stat set link uroce0/1 optional-counters rdma_tx_", "rdma_tx_bytes rdma_tx_packets"),
    ("uroce-stat qp ", "show mode set bind unbind"),
    ("uroce-stat qp set link uroce0/1 auto type,pid ", "on off"),
    ("uroce-stat qp bind link uroce0/1 lqpn ", ""),
    ("uroce-stat qp bind link uroce0/1 lqpn 17 c", "cntn"),
])
def test_bash_completes(offers, line, expected):
    assert offers(line) == set(expected.split())


@EACH_PROGRAM
def test_bash_offers_the_options_of_a_program(offers, program):
    commands = ["top ", "export ", "sysfs tree "] if program == UROCE_STAT else [""]
    offered = set().union(*(offers(f"{program.name} {command}--") for command in commands))
    assert offered == {f"--{name}" for name in options_of(program)}


def test_bash_offers_the_commands_of_uroce_stat(offers):
    help_text = answer(UROCE_STAT, "--help")
    assert offers("uroce-stat ") == {"help", *re.findall(r"(?m)^  ([a-z]+) ", help_text)}
    assert offers("uroce-stat qp ") == set(re.findall(r"(?m)^  qp ([a-z]+) ", help_text))


def test_bash_and_help_have_the_orders_that_uroce_stat_takes(offers):
    listed = run_command(UROCE_STAT, "top", "--sort", "none").stderr.split(": use ")[1].strip()
    assert offers("uroce-stat top --sort ") == set(re.split(", | or ", listed))
    assert re.search(rf"--sort ORDER +{listed}\n", answer(UROCE_STAT, "--help"))
