# SPDX-License-Identifier: BSD-3-Clause
"""What `meson install` gives: the program, and a library that the examples build against."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, SOURCE

from .support import FAR, remove_links_into, run_command


def output_of(*command, **settings):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **settings).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation, staged with --destdir since another --prefix would rebuild everything."""
    options = json.loads(output_of("meson", "introspect", "--buildoptions", BUILD))
    [configured] = [option["value"] for option in options if option["name"] == "prefix"]
    stage = tmp_path_factory.mktemp("stage")
    output_of("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
    staged = stage / Path(configured).relative_to("/")
    assert [path for path in stage.rglob("*")
            if not path.is_dir() and not path.is_relative_to(staged)] == []
    [description] = staged.rglob("uroce.pc")
    description.write_text(
        description.read_text().replace(f"prefix={configured}", f"prefix={staged}"))
    return staged


@pytest.fixture(scope="module")
def pkg_config(prefix):
    [description] = prefix.rglob("uroce.pc")
    environment = {**os.environ, "PKG_CONFIG_PATH": str(description.parent)}
    return lambda *flags: shlex.split(output_of("pkg-config", *flags, "uroce", env=environment))


def test_the_installed_program_runs_a_flow(prefix):
    result = run_command(prefix / "bin" / "uroce", stdin=(
        f"flow add uroce0 to {FAR} op read count 10 verify 1\nstart\nwait 30\nshow flows\n"))
    assert result.returncode == 0 and "done" in result.stdout


@pytest.mark.parametrize("program", ["uroce", "uroce-run", "uroce-stat", "uroce-sweep"])
def test_a_program_comes_with_its_page_and_its_completion(prefix, program):
    assert f'.TH "{program}" "1"' in (prefix / f"share/man/man1/{program}.1").read_text()
    assert (prefix / "share/bash-completion/completions" / program).is_file()


def test_the_installed_sweep_finds_its_modules_and_the_uroce_beside_it(prefix, namespace, tmp_path):
    result = run_command(*namespace.enter, prefix / "bin" / "uroce-sweep", "--seconds", 0.05,
                         "--plot", "none", "--output", tmp_path / "one")
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "one.csv").read_text().splitlines()[1].startswith("write,rc,,65536,1,1,")


def test_the_installed_readme_leads_to_the_manual(prefix):
    readme = prefix / "share/doc/uroce/README.md"
    pages = re.findall(r"\]\((doc/[^)#]+)", readme.read_text())
    assert pages and [page for page in pages if not (readme.parent / page).is_file()] == []


def test_each_installed_header_compiles_alone(prefix, pkg_config):
    headers = sorted((prefix / "include" / "uroce").glob("*.h"))
    assert "uroce.h" in [header.name for header in headers]
    for header in headers:
        output_of("gcc", "-Wall", "-Wextra", "-Werror", "-fsyntax-only", *pkg_config("--cflags"),
                  "-xc", "-", input=f"#include <{header.name}>\n")


def test_the_library_exports_only_public_names(prefix):
    [library] = prefix.rglob("liburoce.so")
    symbols = output_of("nm", "-D", "--defined-only", "--format=just-symbols", library).split()
    assert "uroce_device_open" in [symbol.partition("@")[0] for symbol in symbols]
    assert [symbol for symbol in symbols if not symbol.lower().startswith("uroce")] == []


@pytest.mark.unsanitized("a program needs flags that pkg-config does not give")
def test_the_example_builds_through_pkg_config_and_runs(pkg_config, tmp_path):
    program = tmp_path / "rdma_write"
    output_of("gcc", SOURCE / "examples" / "rdma_write.c", "-o", program,
              *pkg_config("--cflags", "--libs"))
    result = run_command(program)
    assert result.returncode == 0, result.stderr
    assert '"Hello over RoCEv2"' in result.stdout and "rx_write_requests: 1\n" in result.stdout


def run_moved(prefix, place, *command):
    """Runs the installed uroce-run from a copy of the installation at `place`."""
    shutil.copytree(prefix, place, symlinks=True, copy_function=os.link)
    result = run_command("env", f"UROCE_RUNTIME_DIR={place.parent}", place / "bin" / "uroce-run",
                         *command)
    remove_links_into(place)
    return result


@pytest.mark.parametrize("name", ["plain", "with space", "with:colon", "with; both", "$LIB"])
def test_the_installed_uroce_run_uses_the_libraries_beside_it(prefix, tmp_path, name):
    result = run_moved(prefix, tmp_path / name, "--require-traffic", "--addr", f"{FAR}/24", "--eal",
                       "--no-pci --no-huge --no-shconf --vdev net_ring0", "sh", "-ec",
                       '"$0" send; cat /proc/self/maps', BUILD / "test" / "verbs" / "run" / "steps")
    assert (result.returncode, result.stderr) == (0, "")
    [library] = (tmp_path / name).rglob("liburoce-verbs.so")
    assert str(library) in result.stdout
