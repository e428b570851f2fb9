# SPDX-License-Identifier: BSD-3-Clause
"""The library in other people's processes: each topic of guest/, in the places that it is for."""

import json
import re
import subprocess

import pytest
from scapy.utils import rdpcap

from harness import BUILD
from harness.verbs import UROCE_RUN

from .launch import STEPS, output_of

GUEST = BUILD / "test" / "verbs" / "guest"
PROGRAM = GUEST / "verbs-guest"
SANDBOX = BUILD / "test" / "system" / "sandbox"
EXIT_SKIPPED = 77
# ThreadSanitizer can't start where addresses are randomised over 32 bits.
FIXED_ADDRESSES = ["setarch", "-R"] if subprocess.call(["setarch", "-R", "true"]) == 0 else []

own_allocator = pytest.mark.unsanitized("the program brings an allocator or a checker of its own")


@pytest.fixture
def run_topic(device, full):
    def run(*words, skipped=0, **variables):
        """`skipped` tests of the topic must skip themselves. If others do, so does this one."""
        program = device.start(*words, **variables, **({"FULL": "1"} if full else {}))
        program.process.wait(1200 if full else 90)
        summary = re.search(r": \d+ passed, 0 failed, (\d+) skipped", program.output)
        assert summary, program.output
        if int(summary[1]) > skipped:
            pytest.skip(next(line for line in program.output.splitlines() if "Skipped:" in line))
        return program.wait(EXIT_SKIPPED if skipped else 0)

    return run


def preloading(library):
    return ["sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"', library]


@pytest.mark.unsanitized("free keeps a block's pages")
@pytest.mark.parametrize("place", [[], [SANDBOX]], ids=["plain", "sandbox"])
def test_traffic_stays_out_of_memory_that_has_gone(device, run_topic, place):
    run_topic(*place, PROGRAM, "unmapping")
    details = [event["detail"] for event in json.loads(device.stat("-j", "events"))]
    assert any("is not mapped as it was when registered" in detail for detail in details)


@own_allocator
@pytest.mark.parametrize("words", [
    [*preloading("libjemalloc.so.2"), PROGRAM],
    ["env", "ASAN_OPTIONS=verify_asan_link_order=0:quarantine_size_mb=0",
     GUEST / "verbs-guest-address"],
    [*FIXED_ADDRESSES, GUEST / "verbs-guest-thread"],
], ids=["jemalloc", "asan", "tsan"])
def test_unmapping_is_seen_inside_other_allocators(run_topic, words):
    run_topic(*words, "unmapping", skipped=1)


@own_allocator
@pytest.mark.parametrize("order", ["first", "second"])
def test_both_we_and_ucx_see_unmapping(run_topic, order):
    run_topic(*preloading(GUEST / "libucx-hooks.so"), PROGRAM, "unmapping", UCX_COMES=order)


def test_bytes_move_in_an_adapters_order(run_topic):
    run_topic(PROGRAM, "ordering")


@pytest.mark.parametrize("name", [
    "last_close", "close_all", "closing_them_all", "librdmacm_kept", "start_and_stop"])
def test_a_closed_device_leaves_nothing_behind(run_topic, name):
    run_topic(PROGRAM, "hosts", name)


@pytest.mark.parametrize("name", ["closing_only_later", "list_of_librdmacm", "parked_in_munmap"])
def test_an_open_device_bears_its_host(run_topic, name):
    run_topic(PROGRAM, "hosts", name)


def run_with_capabilities(device, namespace, *words):
    result = subprocess.run([*namespace.enter, UROCE_RUN, *words], env=device.environment,
                            cwd=device.directory, capture_output=True, text=True, timeout=90)
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr


def test_an_open_device_works_after_chroot(device, namespace):
    run_with_capabilities(device, namespace, PROGRAM, "hosts", "chroot")


@pytest.mark.unsanitized("frames are larger")
@pytest.mark.parametrize("options", [[], ["--impair", "dup=1", "--capture", "small.pcap"]],
                         ids=["plain", "wrapped"])
def test_calls_fit_a_small_stack(run_topic, options):
    run_topic(*options, PROGRAM, "hosts", "16_kib")


@pytest.mark.parametrize("name", [
    "close_all", pytest.param("verbs_fit", marks=pytest.mark.unsanitized("frames are larger"))])
def test_the_same_holds_on_an_interface(device, namespace, name):
    namespace.ip("link set eth0 mtu 4200")
    run_with_capabilities(device, namespace, "--iface", "eth0", PROGRAM, "hosts", name)


def test_a_capture_goes_on_when_the_device_is_opened_again(device):
    device.run("--capture", "all.pcap", STEPS, "send", "send", "send")
    assert [path.name for path in device.directory.glob("all.pcap*")] == ["all.pcap"]
    assert len(rdpcap(str(device.directory / "all.pcap"))) == 3 * 2


@own_allocator
def test_hooks_that_take_locks_cause_no_deadlock(run_topic):
    run_topic(GUEST / "locking-hooks", "locking_hooks")


def test_a_library_uses_the_device_outside_main(device):
    assert device.run(GUEST / "early").splitlines() == [
        "constructor", "before fork", "in the child", "destructor", "exit handler"]


@own_allocator
def test_a_correct_program_is_clean_under_valgrind(run_topic):
    output = run_topic("valgrind", "--quiet", "--leak-check=full", "--error-exitcode=9", PROGRAM,
                       "checked")
    assert not re.search(r"^(==|--)\d+", output, re.MULTILINE), output


@own_allocator
@pytest.mark.parametrize("sanitizer", ["thread", "address"])
def test_a_correct_program_is_clean_under_a_sanitizer(run_topic, sanitizer):
    run_topic(*FIXED_ADDRESSES, GUEST / f"verbs-guest-{sanitizer}", "checked")


@pytest.mark.unsanitized("the library links its runtime")
def test_the_hooks_call_nothing_of_the_c_library():
    def symbols(option):
        return set(output_of("nm", "--just-symbols", option,
                             BUILD / "liburoce_freestanding.a").split())

    outside = symbols("--undefined-only") - symbols("--defined-only")
    assert {name for name in outside if not name.startswith(("__gcov", "_GLOBAL"))} == set()
