# SPDX-License-Identifier: BSD-3-Clause
"""uroce-run's options, and what uroce-run does to a program on the local device."""

import io
import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from scapy.utils import RawPcapReader

from harness import BUILD, UROCE_RUN, eventually

from .launch import STEPS, assert_refused, output_of, paused, run_program

pytestmark = pytest.mark.usefixtures("private_device")
either_mode = pytest.mark.parametrize("mode", [[], ["--require-traffic"]], ids=["exec", "parent"])


def frames_in(pcap):
    return [frame for frame, _ in RawPcapReader(io.BytesIO(pcap.read_bytes()))]


def gids(*command):
    listed = output_of(*command, "ibv_devinfo", "-v")
    return re.findall(r"GID\[ *\d+\]:\s+([^,]+), RoCE v2", listed)


def test_help_names_the_options_and_version_prints_one_line():
    assert re.fullmatch(r"uroce-run \d+\.\d+\.\d+\n", output_of(UROCE_RUN, "--version"))
    assert {"--iface", "--eal", "--addr", "--impair", "--capture", "--require-traffic"} <= set(
        output_of(UROCE_RUN, "--help").split())


@pytest.mark.parametrize("options, cause", [
    (["--bogus"], "unknown option '--bogus'"),
    (["--\x1b[2J"], r"'--\x1b[2J'"),
    (["--iface", ""], "--iface needs a value"),
    (["--iface", "absent0"], "no interface 'absent0'"),
    (["--iface", "lo"], "not Ethernet"),
    (["--iface", "lo", "--eal", "--no-pci"], "either --iface or --eal"),
    (["--eal", "--no-pci"], "needs --addr"),
    (["--addr", "192.0.2.1"], "ADDR/PREFIX"),
    (["--addr", "224.0.0.1/4"], "not one host's"),
    (["--addr", "192.0.2.1/24", "--addr", "192.0.2.2/24"], "--addr is given twice"),
    (["--mtu", "1500"], "go with --iface or --eal"),
    (["--mtu", "5"], "--mtu"),
    (["--gateway", "nowhere"], "--gateway"),
    (["--impair", "loss=101"], "loss"),
    (["--impair", "op=write"], "op 'write' is unknown"),
    (["--bottleneck", "queue=1M"], "give it a rate"),
    (["--bottleneck", "off"], "it needs a rate"),
    (["--impair", "op=ack,nth=1"], "only choose frames"),
    (["--impair", "lose=1"], "unknown parameter 'lose'"),
    (["--capture", "/absent/file"], "No such file or directory"),
    (["--capture", "/"], "not a regular file"),
])
def test_bad_options_are_refused_before_the_program_starts(options, cause):
    assert_refused(run_program(UROCE_RUN, *options, "echo", "started"), cause)


def test_a_missing_program_or_value_is_refused():
    assert_refused(run_program(UROCE_RUN), "no program")
    assert_refused(run_program(UROCE_RUN, "--impair"), "--impair needs a value")


def test_options_after_the_program_are_the_programs():
    assert output_of(UROCE_RUN, "printf", "%s|", "--help", "a b", "") == "--help|a b||"


@either_mode
def test_the_exit_status_is_the_programs(mode):
    assert run_program(UROCE_RUN, *mode, "sh", "-c", "exit 42").returncode == 42
    assert run_program(UROCE_RUN, *mode, "sh", "-c", "kill -USR1 $$").returncode == -signal.SIGUSR1
    assert run_program(UROCE_RUN, *mode, "/etc/passwd").returncode == 126
    absent = run_program(UROCE_RUN, *mode, "/absent/program")
    assert absent.returncode == 127 and "'/absent/program'" in absent.stderr


@either_mode
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["term", "kill"])
def test_a_signal_ends_the_program(mode, number):
    def has_ended():
        try:
            return "State:\tZ" in Path(f"/proc/{pid}/status").read_text()
        except (FileNotFoundError, ProcessLookupError):
            return True

    with paused(UROCE_RUN, *mode, STEPS, "send", "pause") as (process, pid):
        process.send_signal(number)
        eventually(has_ended, "the program to end")
    assert process.returncode == -number


@either_mode
def test_a_program_may_catch_a_signal(mode):
    with paused(UROCE_RUN, *mode, "sh", "-c",
                "trap 'exit 7' USR2; echo paused $$; while :; do sleep 0.01; done") as (process, _):
        process.send_signal(signal.SIGUSR2)
    assert process.returncode == 7


@pytest.mark.unsanitized("libasan must be the first library in uroce-run")
def test_the_users_preloads_and_sanitizer_options_are_kept():
    shown = output_of("env", "LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=exitcode=9",
                      UROCE_RUN, UROCE_RUN, "printenv", "LD_PRELOAD", "ASAN_OPTIONS")
    assert shown.split() == [f"libm.so.6:{BUILD}/lib/verbs/liburoce-verbs.so",
                             "exitcode=9:verify_asan_link_order=0"]


def test_nothing_starts_in_a_program_that_makes_no_verbs_call(private_device):
    assert "Threads:\t1\n" in output_of(UROCE_RUN, "cat", "/proc/self/status")
    assert list(private_device.directory.iterdir()) == []


@pytest.mark.parametrize("program", ["steps-asan", "steps-dpdk"])
def test_programs_with_a_sanitizer_or_their_own_dpdk_work(program):
    steps = ["send", "dpdk", "send"] if program == "steps-dpdk" else ["send"]
    result = run_program(UROCE_RUN, "--require-traffic", STEPS.with_name(program), *steps)
    assert result.returncode == 0, result.stderr
    assert result.stdout == ("net_null7\n" if "dpdk" in steps else "")


@pytest.mark.parametrize("script, sends", [
    ("true", False),
    ("ibv_devinfo", False),
    ("{steps} start", False),
    ("{steps} send", True),
    ("{steps} send _exit", True),
    ("{steps} start fork send", True),
    ("cd /; sh -c '{steps} send & wait'; true", True),
    ("{run} {steps} send", True),
    ("{run} --require-traffic {steps} send", True),
])
def test_traffic_is_required_of_the_whole_tree(script, sends, private_device):
    result = run_program(UROCE_RUN, "--require-traffic", "sh", "-c",
                         script.format(steps=STEPS, run=UROCE_RUN))
    assert (result.returncode, "sent no packet" in result.stderr) == (int(not sends), not sends)
    assert list(private_device.directory.glob("uroce-run.*")) == []


def test_the_traffic_of_a_killed_child_counts():
    with paused(UROCE_RUN, "--require-traffic", "sh", "-c", f"{STEPS} send pause; true") as (
            process, pid):
        os.kill(pid, signal.SIGKILL)
    assert process.returncode == 0


def test_the_traffic_of_others_does_not_count():
    with paused(UROCE_RUN, "--require-traffic", STEPS, "start", "pause") as (process, _):
        output_of(UROCE_RUN, "--require-traffic", STEPS, "send")
    assert process.returncode == 1


def test_each_process_captures_to_a_file_of_its_own(tmp_path):
    with paused("env", "-C", tmp_path, UROCE_RUN, "--capture", "my file", "env", "-C", "/",
                STEPS, "send", "fork", "send", "send", "pause") as (_, child):
        pass
    frames = {path.name: frames_in(path) for path in tmp_path.glob("my file*")}
    # The capture has each datagram twice: as sent and as received.
    assert {name: len(found) for name, found in frames.items()} == {
        "my file": 2, f"my file.{child}": 4}
    assert all(b"hello" in frame for found in frames.values() for frame in found)


@pytest.mark.parametrize("ending, output", [
    ("_exit", ""), ("execlp", "a b\n"), ("execle", "A=b\n")])
def test_a_capture_is_complete_without_an_exit(tmp_path, ending, output):
    assert output_of(UROCE_RUN, "--capture", tmp_path / "file", STEPS, "send", ending) == output
    assert len(frames_in(tmp_path / "file")) == 2


@pytest.mark.parametrize("script, frames", [
    ("{0} start", 0), ("{0} start; {0} start; {0} send; {0} start", 2), ("{0} start fork send", 2)])
def test_the_first_process_with_a_frame_gets_the_file(tmp_path, script, frames):
    output_of(UROCE_RUN, "--capture", tmp_path / "file", "sh", "-c", script.format(STEPS))
    assert {path.name: len(frames_in(path)) for path in tmp_path.glob("file*")} == {"file": frames}


@pytest.mark.parametrize("steps", [
    "send fork", "send fork send fork send", "event fork",
    pytest.param("bequeath", marks=pytest.mark.unsanitized(
        "the library's own heap is checked too, where a child leaves its parent's objects"))])
def test_the_child_of_a_fork_leaks_nothing(steps):
    result = run_program(UROCE_RUN, STEPS.with_name("steps-asan"), *steps.split())
    assert result.returncode == 0, result.stderr


@pytest.mark.unsanitized("any program hangs whose main thread exits, with gcc 14")
@pytest.mark.parametrize("before", ["", "send", "send fork send"])
def test_a_process_ends_with_the_programs_last_thread(before):
    assert output_of(UROCE_RUN, STEPS, *before.split(), "pthread_exit") == "sent\n"


@pytest.mark.unsanitized("the address space is huge")
def test_an_ordinary_limit_of_address_space_is_enough():
    output_of("prlimit", f"--as={1_000_000 << 10}", UROCE_RUN, STEPS, "send", "fork", "send")


@pytest.mark.unsanitized("the address space is huge, and nothing is locked")
@pytest.mark.parametrize("limit, steps, named", [
    (f"--as={200 << 20}", [], "ulimit -v"), (f"--memlock={4 << 20}", ["mlockall"], "ulimit -l"),
    (f"--fsize={4 << 10}", [], "ulimit -f"), (f"--fsize={1 << 20}", [], "ulimit -f")])
@pytest.mark.disturbs_gcov
def test_a_limit_that_is_too_low_is_named(private_device, limit, steps, named):
    result = run_program(*private_device.enter, "prlimit", limit, UROCE_RUN, STEPS, *steps, "send")
    assert result.returncode == 1 and named in result.stderr, result.stderr


def test_a_relative_runtime_directory_survives_a_change_of_directory(tmp_path):
    assert output_of("env", "-C", tmp_path, "UROCE_RUNTIME_DIR=rdma", UROCE_RUN,
                     "printenv", "UROCE_RUNTIME_DIR") == f"{tmp_path}/rdma\n"


def test_a_capture_overwrites_nothing(tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("kept")
    result = run_program(UROCE_RUN, "--capture", precious, STEPS, "send")
    assert result.returncode == 0 and "exists" in result.stderr
    assert precious.read_text() == "kept"
    assert [len(frames_in(path)) for path in tmp_path.glob("precious.*")] == [2]


def test_the_impair_option_marks_the_programs_frames(tmp_path):
    output_of(UROCE_RUN, "--impair", "ecn=100,seed=1", "--capture", tmp_path / "marked", STEPS,
              "send")
    ipv4_ecn = 15
    assert [frame[ipv4_ecn] & 3 for frame in frames_in(tmp_path / "marked")] == [3, 3]


def test_the_local_device_takes_the_first_interface_that_leads_out(namespace):
    link_local = "fe80::75:72ff:fe6f:6365"
    namespace.ip("link set lo down")
    assert gids(*namespace.enter, UROCE_RUN) == [link_local, "::ffff:127.0.0.1"]
    namespace.ip("link add idle type veth peer name used")
    namespace.ip("address add 198.51.100.1/24 dev idle")
    namespace.ip("address add 192.0.2.7/24 dev used")
    namespace.ip("link set used up")
    others = {"::ffff:198.51.100.1", "::ffff:127.0.0.1"}
    found = gids(*namespace.enter, UROCE_RUN)
    assert (found[:2], set(found[2:])) == ([link_local, "::ffff:192.0.2.7"], others)
    found = gids(*namespace.enter, UROCE_RUN, "--addr", "2001:db8::1/64,203.0.113.1/24")
    assert found[:3] == [link_local, "::ffff:203.0.113.1", "2001:db8::1"]
    assert set(found[3:]) == {"::ffff:192.0.2.7", *others}


def test_a_program_without_its_library_says_so(tmp_path):
    assert_refused(run_program(shutil.copy(UROCE_RUN, tmp_path), "true"), "liburoce-verbs.so")
