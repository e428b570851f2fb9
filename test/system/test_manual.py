# SPDX-License-Identifier: BSD-3-Clause
"""The manual: its examples work as they are written, and its links lead somewhere.

A block's fence gives its language. A second word names one of SETUPS, or else a reason to skip the
block, which must be in test/skips/expected.py.
"""

import os
import re
import signal
import subprocess
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness import (BUILD, PROGRAM, SOURCE, UROCE_RUN, UROCE_STAT, LocalDevice, Namespace, Program,
                     eventually, sanitizers)
from harness.tools import has_packet_socket

from .support import FAR, NEAR, run
from .sweeps import UROCE_SWEEP, assert_is_plot, rows_of

PAGES = [SOURCE / "README.md", SOURCE / "CHANGELOG.md", *sorted(SOURCE.glob("doc/*.md"))]
FOR_DEVELOPERS = {"architecture.md", "benchmark.md", "testing.md"}
FENCE = re.compile(r"(?ms)^```(\w*) ?([\w-]*)\n(.*?)^```$")
PROMPT = "uroce> "
# The declarations that the manual's fragments of C take for granted.
C_FRAME = """
#include <stdint.h>
#include "uroce.h"
#include "uroce_capture.h"
#include "uroce_impair.h"
#include "uroce_telemetry.h"
void example(struct uroce_link *link, struct uroce_capture *capture, struct uroce_impair *impair,
             struct uroce_device_config config, struct uroce_device *device, struct uroce_pd *pd,
             void *start, size_t length) {%s}
"""


@dataclass
class Example:
    place: str
    needs: str
    text: str


def examples(language):
    found = [Example(f"{page.name}:{text.count(chr(10), 0, block.start()) + 1}", *block.group(2, 3))
             for page in PAGES if page.name not in FOR_DEVELOPERS
             for text in [page.read_text()]
             for block in FENCE.finditer(text) if block[1] == language]
    return pytest.mark.parametrize("example", found, ids=lambda example: example.place)


class UserShell:
    """A shell on a host with uroce installed, whose eth0 leads to one other host."""

    def __init__(self, stack: ExitStack, namespace: Namespace) -> None:
        self.stack = stack
        self.peer = stack.enter_context(Namespace(beside=namespace))
        namespace.veth("eth0", "eth0", peer=self.peer)
        namespace.ip(f"address add {NEAR}/24 dev eth0")
        self.peer.ip(f"address add {FAR}/24 dev eth0")
        self.enter = namespace.enter
        device = stack.enter_context(LocalDevice())
        self.directory = device.directory
        places = [PROGRAM.parent, UROCE_RUN.parent, UROCE_STAT.parent, UROCE_SWEEP.parent,
                  BUILD / "tools/usr/bin"]
        self.environment = {**device.environment, "TMPDIR": str(self.directory),
                            "PATH": ":".join([*map(str, places), os.environ["PATH"]])}
        (self.directory / "config").symlink_to(SOURCE / "config")
        tests = self.directory / "run-tests"
        tests.write_text("#!/bin/sh\nrping -s -C 100 &\n"
                         "until rdma resource show cm_id 2>&1 | grep -q LISTEN; do sleep .1; done\n"
                         "rping -c -C 100 -a 127.0.0.1 && wait\n")
        tests.chmod(0o700)

    def start(self, script: str, enter=None) -> Program:
        # libasan must come before a library that the script preloads.
        preloads = sanitizers.for_foreign_program(script) if "LD_PRELOAD" in script else {}
        program = Program([*(enter or self.enter), "bash", "-eo", "pipefail", "-c",
                           script.replace("/tmp/", f"{self.directory}/")],
                          {**self.environment, **preloads}, self.directory)
        self.stack.callback(program.close)
        self.stack.callback(end_session, program.pid)
        return program

    def type_in_console(self, lines: str) -> str:
        (self.directory / "typed").write_text(lines)
        return self.start("uroce <typed").wait()


def end_session(leader):
    """Kills what an example has left running in the background."""
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def beside_uroce(shell, script):
    (shell.directory / "flow").write_text(
        f"flow add uroce0 to {FAR} op write qps 2 count 100\nstart\nwait\n")
    shell.start("uroce --pair -i --cmdline-file flow").await_output("done")
    return script


def with_a_peer(shell, script):
    shell.start("uroce-run --iface eth0 rping -s", shell.peer.enter)
    eventually(lambda: has_packet_socket(shell.peer.enter, "eth0"), "the peer's device")
    return script


def with_a_udp_peer(shell, script):
    shell.start("uroce-run --net=eth0 rping -s", shell.peer.enter)
    eventually(lambda: ":4791" in shell.peer.run("ss", "-lun"), "the peer's device")
    return script


def with_a_capture(shell, script):
    shell.type_in_console(f"capture uroce0 lossy.pcap\nflow add uroce0 to {FAR} op write\nwait\n")
    return script


def on_a_virtual_port(shell, script):
    """Replaces the NIC by a ring port, and adds -i so that uroce ends with its input."""
    script = re.sub(r"(?m)^uroce .*", r"\g<0> -i", script)
    return re.sub(r"(-l \S+ )?-a 0000:[\w:.]+( --in-memory)?",
                  "--no-pci --no-huge --no-shconf -m 256 --vdev=net_ring0", script)


def check_incast(directory):
    """What doc/incast.md says of the two runs, as far as that does not depend on speed."""
    on, off = rows_of(directory / "incast.csv")
    assert [(run["dcqcn"], run["flows"], run["lost"]) for run in (on, off)] == [
        ("on", 8, 0), ("off", 8, 0)]
    assert on["marks"] > 0 and on["cnps"] > 0
    assert off["marks"] > 0 and off["cnps"] == 0 and off["drops"] > 0 and off["resent"] > 0
    assert all(run[f"gbps_uroce{sender}"] > 0 for run in (on, off) for sender in range(1, 9))
    samples = rows_of(directory / "incast-time.csv")
    assert {sample["dcqcn"] for sample in samples} == {"on", "off"}
    assert 0 < max(sample["queue_bytes"] for sample in samples) <= 512 * 1024
    assert_is_plot(directory / "incast.png")


# These look at the files that an example has written.
CHECKS = {"incast": check_incast}
SETUPS = {**dict.fromkeys(["", *CHECKS], lambda shell, script: script),
          "beside-uroce": beside_uroce, "with-a-peer": with_a_peer,
          "with-a-udp-peer": with_a_udp_peer,
          "with-a-capture": with_a_capture, "on-a-virtual-port": on_a_virtual_port}


@pytest.fixture
def shell(namespace):
    with ExitStack() as stack:
        yield UserShell(stack, namespace)


@examples("sh")
def test_a_shell_example_succeeds(request, example):
    if example.needs not in SETUPS:
        pytest.skip(f"the example is marked {example.needs}")
    shell = request.getfixturevalue("shell")
    output = shell.start(SETUPS[example.needs](shell, example.text)).wait()
    # dpdk-telemetry.py exits with 0 whatever happens.
    assert not re.search(r'"error"|: null}|Error connecting', output), output
    if example.needs in CHECKS:
        CHECKS[example.needs](shell.directory)


@examples("console")
def test_a_console_example_prints_what_it_shows(shell, example):
    lines = example.text.splitlines(keepends=True)
    output = shell.type_in_console(
        "".join(line.removeprefix(PROMPT) for line in lines if line.startswith(PROMPT)))
    assert not re.search(r"stdin:\d+: error", output), output
    assert ("failed" in output) == (" fault " in example.text), output
    printed = [line.split() for line in output.splitlines()]
    for shown in (line for line in lines if not line.startswith(PROMPT)):
        assert shown.split() in printed, output


@examples("ini")
def test_a_configuration_example_starts_uroce(tmp_path, example):
    (tmp_path / "uroce.conf").write_text(example.text)
    result = run("--config", tmp_path / "uroce.conf", "-i", vdevs=["net_ring0", "net_ring1"])
    assert result.returncode == 0, result.stderr


@examples("c")
def test_a_c_example_compiles(example):
    places = {f"-I{header.parent}" for header in SOURCE.glob("[ld]*/*/uroce*.h")}
    subprocess.run(["gcc", "-Wall", "-Werror", "-fsyntax-only", *places, "-xc", "-"], check=True,
                   input=C_FRAME % example.text, text=True)


def prose(page):
    return FENCE.sub("", page.read_text())


@pytest.mark.parametrize("page", [page for page in PAGES if page.name not in FOR_DEVELOPERS],
                         ids=lambda page: page.name)
def test_every_example_has_a_fence_with_a_known_language(page):
    assert {block[1] for block in FENCE.finditer(page.read_text())} <= {
        "sh", "console", "ini", "c", "text"}
    assert re.findall(r"\n\n    \S.*|```.*", prose(page)) == []


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-")
            for heading in re.findall(r"(?m)^#+ (.*)", prose(page))}


def links(page):
    return [(Path(os.path.normpath(page.parent / path)) if path else page, anchor)
            for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))]


def test_every_link_leads_somewhere():
    assert [(page.name, target.name, anchor) for page in PAGES for target, anchor in links(page)
            if not target.exists() or (anchor and anchor not in anchors(target))] == []


def test_the_readme_leads_to_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()
