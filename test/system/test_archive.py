# SPDX-License-Identifier: BSD-3-Clause
"""The archive, unpacked at an awkward path. test/clean-root also runs it where DPDK is missing."""

import ctypes
import os
import re
import subprocess
import tarfile
from pathlib import Path

import pytest

from harness import BUILD, SOURCE, LocalDevice
from harness.tools import TOOLS

from .support import FAR, assert_refused, remove_links_into, run_command

pytestmark = pytest.mark.unsanitized("the library needs the sanitizer's, which no archive has")
GLIBC = re.compile(r"ld-linux|lib[cm]\.so")


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    folder = tmp_path_factory.mktemp("archive") / "a b:c;$LIB"
    folder.mkdir()
    output_of(SOURCE / "devtools" / "make_archive.py", BUILD, folder)
    [archive] = folder.glob(f"uroce-*-linux-{os.uname().machine}.tar.gz")
    with tarfile.open(archive) as tar:
        tar.extractall(folder)
    yield folder / archive.name.removesuffix(".tar.gz")
    remove_links_into(folder)


@pytest.fixture
def device(top, namespace, tmp_path, monkeypatch):
    """A local device whose two programs are symbolic links into the archive."""
    for variable, name in ("UROCE_RUN", "uroce-run"), ("UROCE_STAT", "uroce-stat"):
        (tmp_path / name).symlink_to(top / "bin" / name)
        monkeypatch.setattr(f"harness.verbs.{variable}", tmp_path / name)
    with LocalDevice(namespace.enter) as made:
        yield made


def test_rping_runs_and_is_counted(device):
    rping = TOOLS["rping"]
    server = device.serve(*rping.server)
    assert rping.result in device.run("--require-traffic", *rping.client, device.address)
    server.wait()
    assert device.stats()["rx_read_requests"] == 10


def libraries(maps):
    """The libraries in a /proc/PID/maps, but for glibc's."""
    return {Path(path) for path in re.findall(r"(?m)^\S+ r-xp [^/\n]*(/.*\.so[.\d]*)$", maps)
            if not GLIBC.match(Path(path).name)}


def test_a_program_gets_two_libraries_and_both_are_the_archives(device, top):
    loaded = libraries(device.run("cat", "/proc/self/maps"))
    assert loaded == {*top.rglob("liburoce-verbs.so"), *top.rglob("liburoce-isal.so")}


@pytest.mark.parametrize("program", ["uroce-run", "uroce-stat"])
def test_our_programs_take_only_glibc_from_the_system(top, program):
    listing = run_command("env", "LD_TRACE_LOADED_OBJECTS=1", top / "bin" / program).stdout
    paths = [Path(path) for path in re.findall(r"=> (.*) \(", listing)]
    own = [path for path in paths if path.is_relative_to(top)]
    assert own and all(GLIBC.match(path.name) for path in paths if path not in own), listing


def test_a_programs_own_libraries_bind_to_themselves(device):
    """The loader binds a library that is opened late to any earlier one with its symbols."""
    load = "import ctypes, sys; [*map(ctypes.CDLL, sys.argv[1:])]"
    log = device.run("/usr/bin/python3", "-Sc", load, "libisal.so.2", "libjansson.so.4",
                     "libbsd.so.0", LD_DEBUG="bindings")
    bindings = re.findall(r"file \S*/lib(isal|jansson|z|bsd)\.so.* to .*/(\S+) .*`(\w+)'", log)
    assert {"isal", "jansson", "bsd"} <= {user for user, _, _ in bindings}
    taken = {symbol for _, owner, symbol in bindings if owner.startswith("liburoce")}
    hooks = {"__gmon_start__", *(name for name in taken if hasattr(ctypes.CDLL("libc.so.6"), name))}
    # These two are standard checksums, so any copy will do.
    assert taken - hooks <= {"crc32_gzip_refl", "crc64_ecma_refl"}


@pytest.mark.parametrize("options", [["--iface", "lo"],
                                     ["--addr", f"{FAR}/24", "--eal", "--no-pci"]])
def test_options_that_need_dpdk_are_refused(top, namespace, options):
    assert_refused(run_command(*namespace.enter, top / "bin" / "uroce-run", *options, "true"),
                   options[-2], "the archive leaves out", "--net")


def test_the_readme_names_the_glibc_that_the_files_need(top):
    files = [*top.glob("bin/*"), *top.rglob("*.so*")]
    newest = max(map(int, re.findall(r"GLIBC_2\.(\d+)", output_of("objdump", "-T", *files))))
    assert f"glibc 2.{newest} or later" in (top / "README").read_text()


def test_an_lgpl_library_comes_with_its_licence_and_the_name_of_its_source(top):
    assert list(top.rglob("libmicrohttpd.so.*"))
    [notice] = top.glob("licenses/libmicrohttpd*.copyright")
    assert "LGPL-2.1" in notice.read_text()
    assert "LESSER GENERAL PUBLIC" in (top / "licenses/common-licenses/LGPL-2.1").read_text()
    assert re.search(r"(?m)^libmicrohttpd=\d", (top / "README").read_text())
