# SPDX-License-Identifier: BSD-3-Clause
"""Debian's verbs utilities and perftest, unmodified, on the local device."""

import itertools
import os
import re
import signal

import pytest

from harness import LocalDevice
from skips.expected import kernel_lacks_paging

PORT = 18515
PINGPONGS = 200
ITERATIONS = 100
PERFTESTS = [f"ib_{verb}_{measure}" for verb in ("send", "write", "read", "atomic")
             for measure in ("bw", "lat")]
ERROR_COUNTERS = ("drop_bad_icrc", "req_cqe_error", "retry_exceeded_err", "send_err")
# These cases have each program, and each option on at least two programs.
SHORT_FORM = {
    "ib_send_bw", "ib_send_bw -R -e", "ib_send_bw -c UD", "ib_send_lat -e", "ib_send_lat -c UC",
    "ib_write_bw -b -q 64", "ib_write_bw --odp", "ib_write_lat -R", "ib_read_bw -q 64",
    "ib_read_lat --odp", "ib_atomic_bw -b", "ib_atomic_lat", "ib_read_bw -e -q 64",
    "ib_send_bw -c XRC -b -q 4", "ib_write_lat -c XRC", "ib_atomic_bw -c XRC",
}


def skip_without_paging(options):
    if {"-o", "-O", "--odp"} & set(options) and kernel_lacks_paging():
        pytest.skip("this kernel allows no on-demand paging")


def assert_carried(device, packets):
    stats = device.stats()
    assert stats["sent_pkts"] >= packets
    assert stats["rcvd_pkts"] >= packets
    assert {name: stats[name] for name in ERROR_COUNTERS} == dict.fromkeys(ERROR_COUNTERS, 0)


def test_ibv_devices_lists_the_one_device(device):
    rows = device.run("ibv_devices").splitlines()[2:]
    assert len(rows) == 1
    name, guid = rows[0].split()
    assert name == "uroce0"
    assert int(guid, 16) != 0


def test_ibv_devinfo_describes_an_active_roce_port(device):
    output = device.run("ibv_devinfo", "-v")
    fields = dict(re.findall(r"^\s*([^:\n]+):[ \t]+(.*)$", output, re.MULTILINE))
    assert fields["hca_id"] == "uroce0"
    assert fields["state"] == "PORT_ACTIVE (4)"
    assert fields["active_mtu"] == "4096 (5)"
    assert fields["link_layer"] == "Ethernet"
    assert fields["GID[  0]"].startswith("fe80:")
    assert fields["GID[  1]"] == "::ffff:192.0.2.1, RoCE v2"


def test_ibv_asyncwatch_waits_for_events(device):
    watcher = device.start("ibv_asyncwatch")
    watcher.await_output("uroce0: async event FD")
    device.pair("ibv_rc_pingpong", "-g", 1, "-n", PINGPONGS, port=PORT)
    watcher.process.terminate()
    assert len(watcher.wait(-signal.SIGTERM).splitlines()) == 1


@pytest.mark.parametrize("words", [
    *(f"{kind} -c{events}" for kind in ("rc", "uc", "ud", "srq") for events in ("", " -e")),
    "rc -c -o", "rc -c -O", "rc -c -o -P", "rc -t", "rc -c -N", "rc -c -g 0 -s 100000 -m 4096",
])
def test_a_pingpong_completes_with_valid_data(device, words):
    kind, *options = words.split()
    skip_without_paging(options)
    outputs = device.pair(f"ibv_{kind}_pingpong", "-g", 1, "-n", PINGPONGS, *options, port=PORT)
    for output in outputs:
        assert f"{PINGPONGS} iters in" in output
        assert not re.search("invalid data|Couldn't", output)
        assert ("Average receive completion clock cycles" in output) == ("-t" in options)
    assert_carried(device, 2 * PINGPONGS)
    if {"-o", "-O"} & set(options):
        assert device.stats()["page_prefetch" if "-P" in options else "page_faults"] > 0


def supports(program, options):
    """Whether a program of perftest accepts `options`."""
    _, verb, measure = program.split("_")
    return not any([
        "-e" in options and verb == "write",
        "--odp" in options and verb == "atomic",
        "-a" in options and verb == "atomic",
        ("-b" in options or "-q" in options) and measure == "lat",
        "UC" in options and verb not in ("send", "write"),
        "UD" in options and verb != "send",
    ])


COMBINED = ["-e", "-b", "-q 64", "-R", "--odp"]
OPTIONS = ["-c UC", "-c UD", "-c XRC", "-c XRC -e", "-c XRC --odp", "-c XRC -b -q 4", "-a",
           *(" ".join(chosen) for count in range(len(COMBINED) + 1)
             for chosen in itertools.combinations(COMBINED, count))]
MATRIX = sorted(SHORT_FORM | {
    f"{program} {options}".strip() for program, options in itertools.product(PERFTESTS, OPTIONS)
    if supports(program, options.split())
})


def pytest_generate_tests(metafunc):
    if "perftest" in metafunc.fixturenames:
        is_full = metafunc.config.getoption("--full")
        metafunc.parametrize("perftest", MATRIX if is_full else sorted(SHORT_FORM))


def run_perftest(device, *words):
    skip_without_paging(words)
    size = [] if "-a" in words or "atomic" in words[0] else ["-s", 2048]
    command = [*words, *size, "-F", "-n", ITERATIONS]
    server = device.serve(*command, port=None if "-R" in words else PORT)
    # With -a, perftest measures the CPU's clock again for each size.
    output = device.start(*command, device.address).wait(timeout=180 if "-a" in words else 30)
    server.wait()
    # On arm64, perftest's times are `inf` if it was preempted while it measured the counter's rate.
    results = re.findall(r"^ *\d+ +(\d+)(?: +(?:\d+\.\d+|inf)){2}", output, re.MULTILINE)
    assert results, output
    assert all(int(iterations) % ITERATIONS == 0 for iterations in results)
    assert_carried(device, ITERATIONS)


def test_perftest_completes_all_its_iterations(device, perftest):
    run_perftest(device, *perftest.split())


@pytest.mark.parametrize("cores", [1, 2])
def test_write_latency_completes_though_both_spin_on_memory(namespace, cores):
    cpus = sorted(os.sched_getaffinity(0))[:cores]
    if len(cpus) < cores:
        pytest.skip("this machine has one core")
    with LocalDevice([*namespace.enter, "taskset", "-c", ",".join(map(str, cpus))]) as device:
        run_perftest(device, "ib_write_lat")
