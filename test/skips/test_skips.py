# SPDX-License-Identifier: BSD-3-Clause
"""An unexpected skip fails pytest and test/meson-test, and an expected one is counted."""

import os
import re
import subprocess
import sys

import pytest

from harness import SOURCE

from . import conditions_for

EXPECTED = "the example is marked for-developers"
COUNTED = "Expected skips: 1\n     1 because the example runs tests\n"
WAYS_TO_SKIP = {
    "call": "def test_it(): pytest.skip({!r})",
    "mark": "@pytest.mark.skipif(True, reason={!r})\ndef test_it(): pass",
    "fixture": "@pytest.fixture(scope='session')\ndef it(): pytest.skip({!r})\n"
               "def test_it(it): pass",
    "collection": "pytest.skip({!r}, allow_module_level=True)",
}
C_TEST = """
#include <stdlib.h>
#include "runner.h"
static void skips(void **state)
{
    if (getenv("EXIT") != NULL)
        exit(77);
    if (getenv("REASON") != NULL)
        skip_because(getenv("REASON"));
    skip();
}
TOPIC("topic", cmocka_unit_test(skips))
"""
MESON_BUILD = "project('skips')\ntest('it', find_program('program'), args: 'topic')\n"


def run(*command, **variables):
    result = subprocess.run(command, env={**os.environ, **variables}, text=True, timeout=120,
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return result.returncode, result.stdout


@pytest.fixture
def run_pytest(tmp_path):
    def run_with(source, *options, **variables):
        (tmp_path / "test_it.py").write_text(f"import pytest\n{source}\n")
        (tmp_path / "test_other.py").write_text("def test_other(): pass\n")
        return run(sys.executable, "-m", "pytest", "-p", "skips.plugin", tmp_path, *options,
                   PYTHONPATH=str(SOURCE / "test"), **variables)

    return run_with


@pytest.mark.parametrize("options", [[], ["--numprocesses=2"]], ids=["alone", "xdist"])
@pytest.mark.parametrize("way", WAYS_TO_SKIP)
def test_pytest_fails_on_an_unexpected_skip_and_counts_an_expected_one(run_pytest, way, options):
    status, output = run_pytest(WAYS_TO_SKIP[way].format("promtool is missing"), *options)
    assert status != 0 and "Unexpected skip: promtool is missing" in output, output
    status, output = run_pytest(WAYS_TO_SKIP[way].format(EXPECTED), *options)
    assert status == 0 and COUNTED in output, output


def test_a_skip_is_expected_only_while_its_condition_holds(run_pytest, tmp_path):
    source = WAYS_TO_SKIP["call"].format("quickstart gets it with micromamba")
    status, output = run_pytest(source, PATH=str(tmp_path))
    assert status == 0 and "1 because micromamba is not on the PATH" in output, output
    (tmp_path / "micromamba").touch(0o700)
    status, output = run_pytest(source, PATH=str(tmp_path))
    assert status == 1 and "expected only if micromamba is not on the PATH" in output, output


def test_an_expected_reason_does_not_hide_another_on_the_next_line(run_pytest):
    status, output = run_pytest(WAYS_TO_SKIP["call"].format(f"{EXPECTED}\nother"))
    assert status == 1 and "Unexpected skip: other" in output, output


def test_an_expected_failure_is_no_skip(run_pytest):
    status, output = run_pytest("def test_it(): pytest.xfail('known')")
    assert status == 0 and "Expected skips: 0" in output, output


def test_the_projects_own_runs_have_the_plugin(pytestconfig):
    assert pytestconfig.pluginmanager.has_plugin("skips.plugin")


@pytest.fixture(scope="module")
def meson_build(tmp_path_factory):
    """The build directory of a project whose one test skips as its environment says."""
    source, tests = tmp_path_factory.mktemp("meson"), SOURCE / "test"
    subprocess.run(["gcc", "-D_GNU_SOURCE", f"-I{tests}", "-o", source / "program",
                    tests / "runner.c", "-xc", "-", "-lcmocka"],
                   input=C_TEST, text=True, check=True)
    (source / "meson.build").write_text(MESON_BUILD)
    subprocess.run(["meson", "setup", source / "build", source], check=True)
    return str(source / "build")


@pytest.mark.parametrize("variables, expected_status, text", [
    ({"REASON": EXPECTED}, 0, COUNTED),
    ({"REASON": "it is Friday"}, 1, "it: Unexpected skip: it is Friday"),
    ({}, 1, "it: Unexpected skip: no reason was given"),
    ({"EXIT": "1"}, 1, "it: Unexpected skip: no reason was given"),
], ids=["expected", "unexpected", "bare skip()", "bare exit status"])
def test_meson_test_fails_unless_a_skip_is_expected(meson_build, variables, expected_status, text):
    status, output = run(SOURCE / "test" / "meson-test", UROCE_BUILD=meson_build, **variables)
    assert status == expected_status and text in output, output


def test_each_reason_in_the_c_tests_has_a_condition():
    """Most of those skips never happen in CI, so a reworded reason would fail only elsewhere."""
    reasons = {reason for path in (SOURCE / "test").rglob("*.[ch]")
               for reason in re.findall(r'skip_because\(\s*"(.*?)"', path.read_text())}
    assert len(reasons) > 5
    # test_guest.py demands this skip of the programs that it runs with another allocator.
    assert {reason for reason in reasons if not conditions_for(reason)} == {
        "the program has another allocator"}
