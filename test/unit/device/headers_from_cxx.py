#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Usage: headers_from_cxx.py LIBRARY HEADER...

Compiles each installed header by itself as C++17, and then links and runs a C++ program.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = Path(__file__).with_name("from_cxx.cpp")


def output_of(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True)


def exported_functions(library: Path) -> list[str]:
    return re.findall(r"(?m) T (uroce_\w+)$", output_of("nm", "-D", "--defined-only", library))


def check(library: Path, headers: list[Path], directory: Path) -> None:
    # DPDK's headers are not ours to warn about.
    dpdk = [re.sub("^-I", "-isystem", word)
            for word in output_of("pkg-config", "--cflags", "libdpdk").split()]
    compiler = ["g++", "-std=c++17", "-Wall", "-Wextra", "-Werror", f"-I{directory}", *dpdk]
    # Copies in one directory, as after an installation, so that no private header is in reach.
    for header in headers:
        shutil.copy(header, directory)
    for header in headers:
        alone = directory / f"{header.stem}.cpp"
        alone.write_text(f'#include "{header.name}"\n')
        output_of(*compiler, "-fsyntax-only", alone)

    # A function that is declared outside extern "C" gets a mangled name, which does not link.
    declared = set(re.findall(r"\b(uroce_\w+)\(", "".join(map(Path.read_text, headers))))
    functions = [name for name in exported_functions(library) if name in declared]
    assert "uroce_device_open" in functions
    (directory / "all_headers.h").write_text(
        "".join(f'#include "{header.name}"\n' for header in headers)
        + "".join(f"auto *address_of_{name} = &{name};\n" for name in functions))

    sanitizers = [f"-fsanitize={name}" for name, runtime in
                  [("address", "libasan"), ("undefined", "libubsan"), ("thread", "libtsan")]
                  if runtime in output_of("readelf", "--dynamic", library)]
    output_of(*compiler, *sanitizers, "-o", directory / "program", PROGRAM, library,
              f"-Wl,-rpath,{library.parent}")
    output_of(directory / "program")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        check(Path(sys.argv[1]).absolute(), [Path(name) for name in sys.argv[2:]], Path(temporary))
