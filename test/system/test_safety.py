# SPDX-License-Identifier: BSD-3-Clause
"""What other users and peers can get from a uroce with its default settings."""

import os
import stat
from pathlib import Path

import pytest
from scapy.all import UDP, rdpcap

from harness import PROGRAM, LocalDevice, eal_options
from harness.verbs import UROCE_RUN

from .captures import captured
from .support import FAR, assert_done, assert_refused, run_command

NOBODY = 65534
WITH_UMASK_0 = ["sh", "-c", 'umask 0; exec "$@"', "sh"]
WRITE_ONLY, READ_RESPONSE_ONLY, SEND_ONLY = 10, 16, 4

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a directory away")


def open_to_others(directory):
    """The files that others may use, but for the copy of sysfs, which has the real one's modes."""
    return [path for path in Path(directory).rglob("*")
            if not path.is_symlink() and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)
            and not any(part.startswith("sysfs") for part in path.parts)]


def test_the_applications_files_are_its_owners_whatever_the_umask(start):
    uroce = start("--pair", enter=WITH_UMASK_0)
    uroce.ask("/rdma/capture", "uroce0", file=uroce.directory / "dpdk" / "capture.pcap")
    assert len(list(uroce.directory.glob("dpdk/*/dpdk_telemetry.v2"))) == 1
    assert open_to_others(uroce.directory / "dpdk") == []


def test_a_verbs_programs_files_are_its_owners_whatever_the_umask(namespace):
    with LocalDevice([*namespace.enter, *WITH_UMASK_0]) as device:
        device.serve("--capture", "capture.pcap", "ibv_rc_pingpong", "-g1", port=18515)
        assert len(list(device.directory.glob("uroce0/process.*"))) == 1
        assert open_to_others(device.directory) == []


def on_a_port(*options):
    return [UROCE_RUN, "--eal", " ".join([*options, "--vdev=net_ring0"]),
            "--addr", "192.0.2.1/24", "ibv_devinfo"]


STARTS = {
    "uroce": [PROGRAM, *eal_options("lab"), "--", "--pair", "-i"],
    "uroce-run": on_a_port(*(word for word in eal_options("lab") if word != "--no-shconf")),
}
STARTS_WITHOUT_FILES = {
    "uroce": [PROGRAM, *eal_options("lab"), "--no-telemetry", "--", "--pair", "-i"],
    "uroce-run": on_a_port(*eal_options("lab")),
}


@as_root
@pytest.mark.parametrize("program", STARTS)
@pytest.mark.parametrize("foreign", [".", "dpdk", "dpdk/lab"])
def test_another_users_directory_is_refused_and_left_alone(tmp_path, program, foreign):
    (tmp_path / foreign).mkdir(parents=True, exist_ok=True)
    os.chown(tmp_path / foreign, NOBODY, NOBODY)
    result = run_command(*STARTS[program], rundir=tmp_path)
    assert_refused(result, f"{tmp_path}/dpdk/lab", "another user's")
    assert list((tmp_path / foreign).iterdir()) == []


@pytest.mark.parametrize("program", STARTS_WITHOUT_FILES)
def test_an_eal_that_keeps_no_files_needs_no_directory(tmp_path, program):
    result = run_command(*STARTS_WITHOUT_FILES[program], rundir=tmp_path / "missing")
    assert result.returncode == 0, result.stderr
    assert list(tmp_path.iterdir()) == []


@as_root
def test_another_users_link_is_not_followed(tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "dpdk").symlink_to("mine")
    os.lchown(tmp_path / "dpdk", NOBODY, NOBODY)
    assert_refused(run_command(*STARTS["uroce"], rundir=tmp_path), "another user's")


def test_a_directory_that_all_may_write_in_is_refused(tmp_path):
    (tmp_path / "dpdk").mkdir()
    (tmp_path / "dpdk").chmod(0o777)
    assert_refused(run_command(*STARTS["uroce"], rundir=tmp_path), "open to all")


def test_with_no_directory_to_be_had_the_console_runs_without_telemetry(tmp_path):
    result = run_command(PROGRAM, rundir=tmp_path / "missing")
    assert result.returncode == 0, result.stderr
    assert f"no telemetry: can't use the runtime directory {tmp_path}/missing" in result.stderr


@pytest.mark.parametrize("op, opcode, headers", [
    ("write", WRITE_ONLY, 28), ("read", READ_RESPONSE_ONLY, 16), ("send", SEND_ONLY, 12)])
def test_a_flow_sends_nothing_that_its_memory_held_before(start, tmp_path, op, opcode, headers):
    uroce = start("--pair")
    assert_done(uroce.run_flow(FAR, op, size=1001, count=200, verify=1), 200)
    with captured(uroce, tmp_path / "flow.pcap"):
        assert_done(uroce.run_flow(FAR, op, size=1001, count=65), 65)
    packets = [bytes(frame[UDP].payload) for frame in rdpcap(str(tmp_path / "flow.pcap"))
               if UDP in frame]
    assert [packet[headers:-4] for packet in packets if packet[0] == opcode] == [bytes(1004)] * 65
