# SPDX-License-Identifier: BSD-3-Clause
"""The library in other people's processes: each topic of guest/, in the settings that it is for."""

import json
import re
import subprocess
from functools import partial

import pytest
from scapy.utils import rdpcap

from harness import BUILD, SOURCE
from harness.release import IS_ARM64, PAGE
from harness.verbs import UROCE_RUN

from .launch import STEPS, output_of
from .topics import run_topic

GUEST = BUILD / "test" / "verbs" / "guest"
PROGRAM = GUEST / "verbs-guest"
SANDBOX = BUILD / "test" / "system" / "sandbox"
# ThreadSanitizer can't start where addresses are randomised over 32 bits.
FIXED_ADDRESSES = ["setarch", "-R"] if subprocess.call(["setarch", "-R", "true"]) == 0 else []

own_allocator = pytest.mark.unsanitized("the program brings an allocator or a checker of its own")
with_tsan = pytest.mark.skipif(PAGE == 16384, reason="ThreadSanitizer can't start on these pages")


@pytest.fixture
def run_guest(device, full):
    return partial(run_topic, device, full=full)


def preloading(library):
    return ["sh", "-c", 'LD_PRELOAD="$0 $LD_PRELOAD" exec "$@"', library]


@pytest.mark.unsanitized("free keeps a block's pages")
@pytest.mark.parametrize("place", [[], pytest.param([SANDBOX], marks=pytest.mark.sandboxed)],
                         ids=["plain", "sandbox"])
def test_traffic_stays_out_of_memory_that_has_gone(device, run_guest, place):
    run_guest(*place, PROGRAM, "unmapping")
    details = [event["detail"] for event in json.loads(device.stat("-j", "events"))]
    assert any("is not mapped as it was when registered" in detail for detail in details)


@own_allocator
@pytest.mark.parametrize("words", [
    [*preloading("libjemalloc.so.2"), PROGRAM],
    ["env", "ASAN_OPTIONS=verify_asan_link_order=0:quarantine_size_mb=0",
     GUEST / "verbs-guest-address"],
    pytest.param([*FIXED_ADDRESSES, GUEST / "verbs-guest-thread"], marks=with_tsan),
], ids=["jemalloc", "asan", "tsan"])
def test_unmapping_is_seen_inside_other_allocators(run_guest, words):
    run_guest(*words, "unmapping", must_skip="the program has another allocator")


@own_allocator
@pytest.mark.parametrize("order", ["first", "second"])
def test_both_uroce_and_ucx_see_unmapping(run_guest, order):
    run_guest(*preloading(GUEST / "libucx-hooks.so"), PROGRAM, "unmapping", UCX_COMES=order)


def test_bytes_move_in_an_adapters_order(run_guest):
    run_guest(PROGRAM, "ordering")


@pytest.mark.parametrize("name", [
    "last_close", "close_all", "closing_them_all", "librdmacm_kept", "start_and_stop"])
def test_a_closed_device_leaves_nothing_behind(run_guest, name):
    run_guest(PROGRAM, "hosts", name)


@pytest.mark.parametrize("name", ["closing_only_later", "list_of_librdmacm", "parked_in_munmap"])
def test_an_open_device_survives_what_its_program_does(run_guest, name):
    run_guest(PROGRAM, "hosts", name)


def run_with_capabilities(device, namespace, *words):
    result = subprocess.run([*namespace.enter, UROCE_RUN, *words], env=device.environment,
                            cwd=device.directory, capture_output=True, text=True, timeout=90)
    assert result.returncode == 0 and "1 passed" in result.stdout, result.stdout + result.stderr


@pytest.mark.disturbs_gcov
def test_an_open_device_works_after_chroot(device, namespace):
    run_with_capabilities(device, namespace, PROGRAM, "hosts", "chroot")


@pytest.mark.unsanitized("frames are larger")
@pytest.mark.parametrize("options", [[], ["--impair", "dup=1", "--capture", "small.pcap"]],
                         ids=["plain", "wrapped"])
def test_calls_fit_a_small_stack(run_guest, options):
    run_guest(*options, PROGRAM, "hosts", "16_kib")


@pytest.mark.parametrize("name", [
    "close_all", pytest.param("verbs_fit", marks=pytest.mark.unsanitized("frames are larger"))])
def test_closing_and_small_stacks_work_on_an_interface(device, namespace, name):
    namespace.ip("link set eth0 mtu 4200")
    run_with_capabilities(device, namespace, "--iface", "eth0", PROGRAM, "hosts", name)


def test_a_capture_goes_on_when_the_device_is_opened_again(device):
    device.run("--capture", "all.pcap", STEPS, "send", "send", "send")
    assert [path.name for path in device.directory.glob("all.pcap*")] == ["all.pcap"]
    assert len(rdpcap(str(device.directory / "all.pcap"))) == 3 * 2


@own_allocator
def test_hooks_that_take_locks_cause_no_deadlock(run_guest):
    run_guest(GUEST / "locking-hooks", "locking_hooks")


def test_a_library_uses_the_device_outside_main(device):
    assert device.run(GUEST / "early").splitlines() == [
        "constructor", "before fork", "in the child", "destructor", "exit handler"]


def test_a_fork_handler_may_wait_for_the_first_device_lookup(device):
    assert device.run(GUEST / "lookup").splitlines() == ["uroce0"]


@own_allocator
def test_a_correct_program_is_clean_under_valgrind(run_guest):
    output = run_guest("valgrind", "--quiet", "--leak-check=full", "--error-exitcode=9",
                       f"--suppressions={SOURCE}/test/verbs/guest/librdmacm.supp", PROGRAM,
                       "checked")
    assert not re.search(r"^(==|--)\d+", output, re.MULTILINE), output


@own_allocator
@pytest.mark.parametrize("sanitizer", [pytest.param("thread", marks=with_tsan), "address"])
def test_a_correct_program_is_clean_under_a_sanitizer(run_guest, sanitizer):
    run_guest(*FIXED_ADDRESSES, GUEST / f"verbs-guest-{sanitizer}", "checked")


@pytest.mark.unsanitized("the library links its runtime")
@pytest.mark.disturbs_gcov
def test_the_hooks_call_nothing_of_the_c_library():
    def symbols(option):
        return set(output_of("nm", "--just-symbols", option,
                             BUILD / "liburoce_freestanding.a").split())

    outside = symbols("--undefined-only") - symbols("--defined-only")
    # base/page_size.h says why that one is safe.
    allowed = {"getpagesize"} if IS_ARM64 else set()
    assert {name for name in outside if not name.startswith("_GLOBAL")} == allowed
