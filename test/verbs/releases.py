# SPDX-License-Identifier: BSD-3-Clause
"""The releases of rdma-core that programs are built against."""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import BUILD

LIBRARY = BUILD / "lib" / "verbs" / "liburoce-verbs.so"
NEWEST_PREFIX = BUILD / "tools" / "rdma-core"


class Release(NamedTuple):
    """The headers, libraries and programs of one release of rdma-core."""

    name: str
    includes: Path
    libraries: Path
    programs: Path

    def exports(self) -> set[str]:
        return exports_of(self.libraries / "libibverbs.so.1")

    def compile(self, program: Path, *words: object) -> Path:
        output_of("gcc", "-o", program, f"-I{self.includes}", *words, f"-L{self.libraries}",
                  f"-Wl,-rpath,{self.libraries}", "-libverbs", "-lrdmacm", "-lcmocka")
        return program


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def path_of(library: object) -> Path:
    return Path(output_of("gcc", f"-print-file-name={library}").strip()).absolute()


def exports_of(library: object) -> set[str]:
    """The symbols that a library defines, each as NAME@@VERSION, NAME@OLD_VERSION or NAME."""
    rows = map(str.split, output_of("nm", "-D", "--defined-only", path_of(library)).splitlines())
    return {name for _, kind, name in rows if kind != "A"}


def installed_release() -> Release:
    return Release("installed", Path("/usr/include"), path_of("libibverbs.so.1").parent,
                   Path("/usr/bin"))


def newest_release() -> Release:
    if not (NEWEST_PREFIX / "lib" / "libibverbs.so.1").exists():
        pytest.skip(f"{NEWEST_PREFIX} is missing: ./quickstart test gets it with micromamba")
    if not any(name.endswith("@IBVERBS_1.18")
               for name in exports_of(NEWEST_PREFIX / "lib" / "libibverbs.so.1")):
        pytest.skip(f"{NEWEST_PREFIX} has an rdma-core before 65")
    return Release("newest", NEWEST_PREFIX / "include", NEWEST_PREFIX / "lib",
                   NEWEST_PREFIX / "bin")


def compiler_arguments_of(target_name: str) -> list[str]:
    """The sources of one of meson's programs, with their macros and directories of headers."""
    targets = json.loads((BUILD / "meson-info" / "intro-targets.json").read_text())
    [target] = (each for each in targets if each["name"] == target_name)
    [part] = (each for each in target["target_sources"] if each.get("language") == "c")
    return [*(word for word in part["parameters"] if word.startswith(("-D", "-I", "-std"))),
            *part["sources"]]
