# SPDX-License-Identifier: BSD-3-Clause
"""Programs that are built against the installed rdma-core, and against its newest release."""

import re
import sys
from pathlib import Path

import pytest

from harness import SOURCE
from harness.tools import TOOLS

from .releases import (LIBRARY, NEWEST_PREFIX, compiler_arguments_of, exports_of, installed_release,
                       newest_release, output_of)
from .topics import run_topic

HERE = Path(__file__).parent
RUNNER = ["-D_GNU_SOURCE", "-Wall", "-Werror", f"-I{SOURCE}/test", SOURCE / "test" / "runner.c",
          SOURCE / "test" / "random.c"]


@pytest.fixture(params=[installed_release, newest_release], ids=["installed", "newest"])
def release(request):
    return request.param()


@pytest.fixture(scope="module")
def newest():
    return newest_release()


def version_of(symbol):
    return symbol.rpartition("@")[2]


def test_every_public_symbol_is_ours_or_says_that_it_is_not(device, release):
    ours = exports_of(LIBRARY)
    public = {name for name in release.exports() if "@@" in name and "PRIVATE" not in name}
    assert len(public & ours) >= 75
    for symbol in public - ours:
        # Only a release after 65 has symbols that uroce lacks, and those have a new version.
        assert version_of(symbol) not in map(version_of, ours), symbol
        program = device.start(
            sys.executable, "-c", f"import ctypes; ctypes.CDLL(None).{symbol.split('@')[0]}()",
            LD_PRELOAD=f"{release.libraries}/libibverbs.so.1")
        assert symbol.replace("@@", "@") in program.wait(status=127)


def test_we_export_only_what_rdma_core_does(newest):
    ours = {name for name in exports_of(LIBRARY) if "@" in name and "PRIVATE" not in name}
    assert ours - newest.exports() == {"ibv_register_driver@@IBVERBS_1.1"}


def test_helpers_answer_as_the_real_library_does(device, release):
    command = sys.executable, HERE / "shim" / "helpers.py", release.libraries, release.name
    assert device.run(*command) == output_of(*command)


def test_providers_own_calls_fail_on_our_device(device, release):
    output = device.run(sys.executable, HERE / "shim" / "provider_calls.py", release.includes,
                        release.libraries)
    outcomes = dict(re.findall(r"(?m)^call (\w+) (.*)$", output))
    assert outcomes.keys() >= {"mlx5dv_query_device", "mlx4dv_query_device", "efadv_query_device"}
    assert {name: outcome for name, outcome in outcomes.items() if outcome != "fails"} == {}


def test_ibv_devinfo_of_the_newest_release(device, newest):
    output = device.run(NEWEST_PREFIX / "bin" / "ibv_devinfo", "-v")
    assert "PORT_ACTIVE" in output and "::ffff:192.0.2.1, RoCE v2" in output


@pytest.mark.parametrize("name", [name for name in TOOLS if "ping" in name])
def test_programs_of_the_newest_release(device, newest, name):
    def from_newest(command):
        return [NEWEST_PREFIX / "bin" / command[0], *command[1:]]

    tool = TOOLS[name]
    server = device.serve(*from_newest(tool.server), port=None if tool.uses_cm else 18515)
    assert re.search(tool.result, device.run(*from_newest(tool.client), device.address))
    server.wait()


@pytest.fixture(scope="module")
def newer_calls(newest, tmp_path_factory):
    return newest.compile(
        tmp_path_factory.mktemp("newest") / "newer-calls", *RUNNER, HERE / "newest" / "verbs.c",
        HERE / "newest" / "cm.c", HERE / "cm" / "ids.c", f"-I{HERE}")


@pytest.mark.parametrize("topic", ["newer_verbs", "newer_cm"])
def test_calls_that_older_releases_lack(device, newer_calls, topic):
    device.run(newer_calls, topic, MALLOC_PERTURB_="165")


@pytest.fixture(scope="module")
def flushes(newest, tmp_path_factory):
    return newest.compile(
        tmp_path_factory.mktemp("newest") / "flushes", *RUNNER, HERE / "newest" / "flush.c",
        *(HERE / "api" / f"{name}.c" for name in ("children", "endpoints", "requests")),
        f"-I{HERE}")


def test_flushes_follow_direct_writes(device, flushes):
    run_topic(device, flushes, "flush")
    assert device.stats("poll")["direct_pkts"] > 0 and device.stats()["stalled_flush_ns"] > 0


@pytest.mark.parametrize("option", ["--frames-only", "--strict"])
def test_flushes_follow_frames(device, flushes, option):
    assert "4 passed" in run_topic(device, option, flushes, "flush", "flush")


def test_a_lost_flush_is_sent_again(device, flushes):
    run_topic(device, "--impair=loss=100,op=flush,nth=2", flushes, "flush", "anonymous")
    stats = device.stats()
    assert [stats[name] for name in ("impair_lost", "rx_flush_requests")] == [1, 2]


@pytest.mark.unsanitized("the same tests run with the installed headers")
@pytest.mark.parametrize("target, topics", [
    ("verbs-api", ["posting", "events", "memory", "objects"]),
    ("cm-test", ["addresses", "connections", "services"]),
], ids=["verbs", "cm"])
def test_our_tests_pass_with_the_newest_headers(device, newest, tmp_path, target, topics):
    program = newest.compile(tmp_path / target, *compiler_arguments_of(target))
    for topic in topics:
        run_topic(device, program, topic)
