# SPDX-License-Identifier: BSD-3-Clause
"""Verbs, sysfs, netlink and uroce-stat say the same of the device, and keep it current."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from harness import UROCE_STAT, eventually

from .probe import Probe

REREADS = Path(__file__).parent / "describe" / "rereads.py"
DEVICE = "/sys/class/infiniband/uroce0"
PORT = f"{DEVICE}/ports/1"
SHARED_FILES = ["board_id", "fw_ver", "hca_type", "node_desc", "node_guid", "node_type",
                "sys_image_guid", "ports/1/link_layer", "ports/1/rate", "ports/1/state",
                "ports/1/phys_state"]
# For each state of the link, what the verbs, sysfs and iproute2 show.
STATES = {"up": ("4 5", ["4: ACTIVE", "5: LinkUp"], ["ACTIVE", "LINK_UP"]),
          "down": ("1 3", ["1: DOWN", "3: Disabled"], ["DOWN", "DISABLED"])}


def set_link(device, state):
    device.stat("cmd", f"/rdma/link,uroce0,state={state}")


def send_twenty(device):
    device.pair("ibv_rc_pingpong", "-g", 1, "-n", 10, port=18515)


def assert_state(device, probe, state, *options):
    verbs, sysfs, netlink = STATES[state]
    assert probe.ask("port").startswith(verbs)
    assert probe.ask(f"read {PORT}/state") == f"{PORT}/state {sysfs[0]}"
    files = device.run(*options, "cat", *(f"{DEVICE}/{name}" for name in SHARED_FILES)).splitlines()
    assert files[-2:] == sysfs
    assert device.run(*options, "rdma", "link").split()[3:6:2] == netlink
    assert f"PORT_{netlink[0]} " in device.run(*options, "ibv_devinfo")
    device.stat("sysfs", device.directory / "sys", "--once")
    copy = device.directory / "sys/class/infiniband/uroce0"
    assert [(copy / name).read_text().strip() for name in SHARED_FILES] == files


@pytest.mark.parametrize("options, numbers, rate", [
    ((), "2 32 32 4096", "100 Gb/sec (4X EDR)"),
    (("--iface", "eth0"), "1 8 8 1024", "10 Gb/sec (1X FDR10)"),
])
def test_all_agree_on_a_link_that_is_set_down(device, namespace, options, numbers, rate):
    device.enter = namespace.enter
    probe = Probe(device, *options)
    assert probe.ask("port") == f"4 5 {numbers}"
    assert device.run(*options, "cat", f"{PORT}/rate") == f"{rate}\n"
    for state in "down", "up":
        set_link(device, state)
        assert_state(device, probe, state, *options)


def test_all_agree_on_an_interface_without_carrier(device, namespace):
    options = "--iface", "eth0"
    device.enter = namespace.enter
    probe = Probe(device, *options)
    namespace.ip("link set eth0-peer down")
    assert probe.ask("event") == "port error on 1;" * 2
    assert_state(device, probe, "down", *options)
    probe.kill()
    assert device.run(*options, "cat", f"{PORT}/state") == "1: DOWN\n"
    namespace.ip("link set eth0-peer up")
    eventually(lambda: "ACTIVE" in device.run(*options, "rdma", "link"), "the carrier")


def test_reading_sysfs_leaves_no_thread_descriptor_or_mapping(device):
    probe = Probe(device, opens=False)
    assert probe.ask(f"read {DEVICE}/../uroce0/ports/1/lid") == f"{PORT}/lid 0x0"
    process = Path(f"/proc/{probe.program.pid}")
    for is_used in False, True:
        for name in "state", "gids/1", "counters/port_xmit_data":
            probe.ask(f"read {PORT}/{name}")
        assert probe.ask(f"read {PORT}/hw_counters/rdma_sends").endswith(" 20" if is_used else " 0")
        eventually(lambda: len(list((process / "task").iterdir())) == 1, "one thread")
        assert sorted(path.name for path in (process / "fd").iterdir()) == ["0", "1", "2"]
        assert str(device.directory) not in (process / "maps").read_text()
        assert (device.directory / "uroce0" / "ledger").exists() == is_used
        send_twenty(device)


@pytest.mark.parametrize("name", ["hw_counters/rdma_sends", "state", "gids/1"])
def test_an_open_file_gives_fresh_values(device, namespace, name):
    mapped = "0000:" * 5 + "ffff:"
    steps = {
        "hw_counters/rdma_sends": [
            (lambda: None, "0"), (lambda: send_twenty(device), "20"),
            (lambda: send_twenty(device), "40")],
        "state": [
            (lambda: device.run("ibv_devinfo"), "4: ACTIVE"),
            (lambda: set_link(device, "down"), "1: DOWN"),
            (lambda: set_link(device, "up"), "4: ACTIVE")],
        "gids/1": [
            (lambda: None, f"{mapped}c000:0201"),
            (lambda: namespace.ip("address flush dev eth0"), f"{mapped}7f00:0001")],
    }[name]
    reader = device.start(sys.executable, REREADS, f"{PORT}/{name}")
    for count, (change, text) in enumerate(steps, 1):
        change()
        reader.process.stdin.write(b"\n")
        reader.process.stdin.flush()
        eventually(lambda: reader.output.count("\n") >= count, "the reader")
        assert reader.output.endswith("}\n"), reader.output
        found = json.loads(reader.output.splitlines()[-1])
        assert len(found) == 21 and found == dict.fromkeys(found, f"{text}\n")


def test_perftest_sees_its_traffic_in_a_counter(device):
    _, output = device.pair("ib_write_bw", "-F", "-N", "-s", 4096, "-n", 100,
                            "-W", "counters/port_xmit_data", port=18515)
    assert int(output.split("port_xmit_data=")[1].split()[0]) >= 100 * 4096 // 4


def test_a_shell_in_the_directory_reads_fresh_values(device):
    script = (f"cd {PORT}/hw_counters && cat rdma_sends && read -r line &&"
              "cat rdma_sends && head ../hw_counters/rdma_sends && cat <rdma_sends")
    shell = device.start("sh", "-c", script)
    shell.await_output("0\n")
    send_twenty(device)
    shell.process.stdin.write(b"\n")
    assert shell.wait().split() == ["0", "20", "20", "20"]


def test_cp_copies_the_values(device):
    send_twenty(device)
    device.run("cp", "-r", f"{PORT}/hw_counters", f"{PORT}/state", ".")
    assert (device.directory / "hw_counters" / "rdma_sends").read_text() == "20\n"
    assert (device.directory / "state").read_text() == "4: ACTIVE\n"


@contextmanager
def mirroring(device, directory):
    with subprocess.Popen([UROCE_STAT, "sysfs", directory, "--interval", "0.01"],
                          env=device.environment) as writer:
        try:
            yield directory / "class/infiniband/uroce0/ports/1"
        finally:
            writer.terminate()
    assert writer.returncode == 0


def test_open_files_of_uroce_stat_get_fresh_values(device, tmp_path):
    def reread(file):
        file.seek(0)
        return file.read()

    device.run("ibv_devinfo")
    with mirroring(device, tmp_path) as port:
        eventually(port.exists, "the tree")
        with (port / "state").open() as state, (port / "hw_counters/rdma_sends").open() as sends:
            for count in 20, 40:
                send_twenty(device)
                eventually(lambda: reread(sends) == f"{count}\n", "the count")
            for word in "down", "up":
                set_link(device, word)
                eventually(lambda: reread(state) == f"{STATES[word][1][0]}\n", "the state")
                eventually(lambda: (port / "state").read_text() == reread(state), "the same name")
