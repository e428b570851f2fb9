# SPDX-License-Identifier: BSD-3-Clause
"""The cross build, on Debian's arm64 kernels in an emulated guest."""

import json
import os
import secrets
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, Uroce, af_packet, eal_options
from harness.release import IS_ARM64, IS_DEBIAN_12
from skips import cmocka_reasons

from .guest import GUEST_ADDRS, TAP, output_of

pytestmark = pytest.mark.full

CROSS, GUEST = SOURCE / "test" / "arm64", SOURCE / "test" / "interop" / "arm64-guest"
CROSS_BUILD = BUILD / "arm64"
# By the size of their pages: the kernel's package, and the rate of the guest's counter.
KERNELS = {
    4096: ("linux-image-arm64", 1_000_000_000),
    16384: ("linux-image-6.12-arm64-16k" if IS_DEBIAN_12 else "linux-image-arm64-16k", 24_000_000),
}
TIMEOUT = 1800
HOST_ADDR, GUEST_ADDR = "192.0.2.10", "192.0.2.11"
# The emulator may be off its CPU for long, and a timeout would only repeat its work.
FLOWS = [f"op {op} count 50 verify 1 timeout 19" for op in (
    "send size 100K", "write size 100K", "read size 100K", "fetch_add", "cmp_swap")]
# What depends on the processor or the size of a page, and Debian's own programs.
PYTHON_TESTS = [
    "test/verbs/test_cm_programs.py -k rping",
    "test/verbs/test_direct.py -k 'need_no_cpu or same_results'",
    "test/verbs/test_guest.py -k 'not tsan'",  # emulated, that case outlasts its timeout
    "test/verbs/test_migration.py",
    "test/verbs/test_programs.py -k perftest",
    "test/verbs/test_strict.py",
]


class Arm64Guest:
    def __init__(self, namespace, page_size):
        self.namespace = namespace
        self.page_size = page_size

    def start(self, script, *arguments):
        return subprocess.run(
            [GUEST, "run", self.namespace, "bash", "-ec", script, "bash", *map(str, arguments)],
            cwd=SOURCE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
            timeout=TIMEOUT)

    def run(self, script, *arguments):
        result = self.start(script, *arguments)
        assert result.returncode == 0, result.stdout
        return result.stdout

    def run_flows(self, words, flows):
        """Runs uroce with `words`, and returns what `show flows` says once the flows have ended."""
        commands = [*(f"flow add uroce0 {flow}" for flow in flows), "start", "wait", "show flows"]
        output = self.run('printf "%s\\n" "$1" >/tmp/commands; "$UROCE_BUILD/app/uroce/uroce" '
                          '"${@:2}" --json --cmdline-file /tmp/commands',
                          "\n".join(commands), *words)
        *_, last = (line for line in output.splitlines() if line.startswith("{"))
        return list(json.loads(last)["items"].values())


@pytest.fixture(scope="module", params=KERNELS, ids=lambda size: f"{size >> 10}k")
def arm64(request):
    if IS_ARM64:
        pytest.skip("the arm64 guest needs an x86-64 host, and here all tests run natively")
    if os.geteuid() != 0:
        pytest.skip("the arm64 guest needs root, for its tap and its namespace")
    kernel, rate = KERNELS[request.param]
    output_of(str(CROSS), "build", timeout=None)
    if subprocess.run([CROSS, "apt-cache", "show", kernel], capture_output=True).returncode != 0:
        pytest.skip(f"apt has no {kernel}: it comes with Debian's security updates")
    namespace = f"uroce-{secrets.token_hex(4)}"
    try:
        output_of("env", f"ARM64_GUEST_KERNEL={kernel}", f"ARM64_GUEST_HZ={rate}", str(GUEST), "up",
                  namespace, TAP, f"{GUEST_ADDRS[4]}/24", timeout=None)
        yield Arm64Guest(namespace, request.param)
    finally:
        output_of(str(GUEST), "down", namespace)


def assert_verified(flows, count):
    results = [(flow["state"], flow["verify_errors"]) for flow in flows]
    assert results == [("done", 0)] * count, flows


def test_the_guest_is_an_arm64_with_pages_of_that_size(arm64):
    said = arm64.run("python3 -c 'import mmap, os; print(os.uname().machine, mmap.PAGESIZE)'")
    assert said.split() == ["aarch64", str(arm64.page_size)]


def test_unit_tests_and_simulations_pass(arm64):
    tests = json.loads((CROSS_BUILD / "meson-info" / "intro-tests.json").read_text())
    # The review would run every simulation again.
    tests = [test for test in tests if {"uroce:unit", "uroce:sim"} & set(test["suite"])
             and "uroce:review" not in test["suite"]]
    failures, log = [], []
    for test in tests:
        result = arm64.start('SIM_SEEDS=300 "$@"', *test["cmd"])
        skips = "".join(f"Skipped: {reason}\n" for reason in cmocka_reasons(result.stdout))
        if result.returncode != (77 if skips else 0):
            failures.append(f"{test['name']}:\n{result.stdout}")
        log.append(json.dumps({"name": test["name"], "result": "OK", "stdout": skips}))
    assert not failures, "\n".join(failures)
    # Which skips are expected depends on the guest's kernel, so the guest judges them.
    print(arm64.run('echo "$1" >/tmp/log; cd test; python3 -m skips /tmp/log', "\n".join(log)))


@pytest.mark.parametrize("tests", PYTHON_TESTS, ids=lambda words: Path(words.split()[0]).stem)
def test_python_tests_pass(arm64, tests):
    print(arm64.run(f"python3 -m pytest -q {tests}"))


def test_a_pair_runs_verified_flows(arm64):
    flows = arm64.run_flows(["--", "--pair"], [f"to 192.0.2.2 {flow}" for flow in FLOWS])
    assert_verified(flows, len(FLOWS))


def test_arm64_and_x86_run_verified_flows_to_each_other(arm64):
    port = af_packet("eth0").replace("blocksz=8192", "blocksz=65536")
    with Uroce("--addr", f"{HOST_ADDR}/24", "--mtu", 4200, "--listen", vdevs=[af_packet(TAP)],
               enter=["ip", "netns", "exec", arm64.namespace]) as host:
        # With `both`, the x86 side is the requester of a flow in the other direction.
        flows = arm64.run_flows(
            [*eal_options("guest", cpus=[0]), f"--vdev={port}", "--", "--addr", f"{GUEST_ADDR}/24",
             "--mtu", 4200], [f"to {HOST_ADDR} {flow} both 1" for flow in FLOWS])
        assert_verified(flows, len(FLOWS))
        assert [flow["reverse_messages"] for flow in flows] == [50] * len(FLOWS)
        stats = host.stats()
    for name in "rx_write_requests", "rx_read_requests", "rx_atomic_requests":
        assert stats[name] >= 50, name
    assert stats["drop_bad_icrc"] == 0
