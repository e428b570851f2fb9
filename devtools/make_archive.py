#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Packs uroce-run, uroce-stat and the verbs library of a build, to run on any Linux with glibc."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from elftools.elf.elffile import ELFFile

SOURCE = Path(__file__).resolve().parents[1]
PROGRAMS = ["uroce-run", "uroce-stat"]
LIBRARY = "liburoce-verbs.so"
# The folder beside LIBRARY. LIBRARY's own may get onto a program's LD_LIBRARY_PATH.
BUNDLE = "bundled"
GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|pthread|rt))\.so")
# Debian has no static ISA-L, so this is the one bundled library that enters the user's program.
ISAL, PRIVATE_ISAL = "libisal.so.2", "liburoce-isal.so"
# Their code is in our files: from static libraries, or from headers.
LINKED_PACKAGES = ["libbsd-dev", "libdpdk-dev", "libibverbs-dev", "libjansson-dev", "libmd-dev",
                   "librdmacm-dev", "valgrind", "zlib1g-dev"]
ST_OTHER_OFFSET, STV_HIDDEN = 5, b"\2"  # in an Elf64_Sym

README = """\
uroce {version} for Linux on {machine}, with glibc {glibc} or later

Put bin/ on your PATH, and run a verbs program with `uroce-run PROGRAM`. The
program brings its own rdma-core. --iface and --eal are left out, since they
need DPDK's drivers. share/man has the manual pages.

LICENSE is uroce's licence. licenses/ has those of the Debian packages below,
whose code is linked in or lies in {bundle}.
The libraries under the LGPL are separate files there, which you may replace.
If you pass this archive on, you must also offer their source, which
`apt-get source NAME=VERSION` fetches. Only symbols' visibility and the names
and search paths of libraries were changed.

{sources}"""


def output(*command: object) -> str:
    return subprocess.check_output(list(map(str, command)), text=True,
                                   env={**os.environ, "LC_ALL": "C"})


def libraries_of(binary: Path) -> dict[str, Path]:
    """All that the loader loads for `binary` but for glibc, by soname."""
    found = re.findall(r"(\S+) => (.+) \(", output("ldd", binary))
    return {name: Path(path) for name, path in found if not GLIBC.match(name)}


def hide_other_symbols(library: Path, users: list[Path]) -> None:
    """Leaves visible only what `users` import, so that a program's own copy binds to itself."""
    imported = set(output("nm", "-Du", "--format=just-symbols", *users).split())
    with library.open("r+b") as file:
        table = ELFFile(file).get_section_by_name(".dynsym")
        for index, symbol in enumerate(list(table.iter_symbols())):
            if symbol["st_shndx"] != "SHN_UNDEF" and symbol.name not in imported:
                file.seek(table["sh_offset"] + index * table["sh_entsize"] + ST_OTHER_OFFSET)
                file.write(STV_HIDDEN)


def bundle_libraries(binaries: list[Path], bundle: Path) -> list[Path]:
    """Copies the libraries that `binaries` need into `bundle`, and returns the originals."""
    libraries = {name: path for binary in binaries for name, path in libraries_of(binary).items()}
    bundle.mkdir()
    for name, path in libraries.items():
        shutil.copyfile(path, bundle / name)
    isal = (bundle / ISAL).rename(bundle / PRIVATE_ISAL)
    hide_other_symbols(isal, binaries)
    output("patchelf", "--set-soname", PRIVATE_ISAL, isal)
    for binary in binaries:
        output("patchelf", "--replace-needed", ISAL, PRIVATE_ISAL, binary)
        # Unlike RUNPATH, RPATH also serves the libraries' own needs, and beats LD_LIBRARY_PATH.
        output("patchelf", "--force-rpath", "--set-rpath",
               f"$ORIGIN/{os.path.relpath(bundle, binary.parent)}", binary)
    return list(libraries.values())


def package_of(file: Path) -> str:
    # dpkg may know a file under /lib or under /usr/lib.
    found = output("dpkg-query", "--search", f"*{str(file.resolve()).removeprefix('/usr')}")
    return found.partition(":")[0]


def copy_licences(packages: set[str], folder: Path) -> str:
    """Returns the list of the packages' sources."""
    folder.mkdir()
    for package in packages:
        text = Path("/usr/share/doc", package, "copyright").read_bytes()
        (folder / f"{package}.copyright").write_bytes(text)
    # Debian's copyright files only refer to the texts of these.
    shutil.copytree("/usr/share/common-licenses", folder / "common-licenses", symlinks=True)
    sources = output("dpkg-query", "-Wf", "${source:Package}=${source:Version}\n", *packages)
    return "".join(sorted(set(sources.splitlines(keepends=True))))


def oldest_glibc(binaries: list[Path]) -> str:
    needs = re.findall(r"Name: GLIBC_2\.(\d+)", output("readelf", "--version-info", *binaries))
    return f"2.{max(map(int, needs))}"


def copy_own_files(build: Path, top: Path) -> dict[str, Path]:
    """Lays the files out as `meson install` would, since uroce-run finds its library that way."""
    options = json.loads(output("meson", "introspect", "--buildoptions", build))
    [prefix] = [option["value"] for option in options if option["name"] == "prefix"]
    wanted = [LIBRARY, *PROGRAMS, *(f"{program}.1" for program in PROGRAMS)]
    copies = {}
    for built, installed in json.loads(output("meson", "introspect", "--installed", build)).items():
        if Path(built).name in wanted:
            copy = copies[Path(built).name] = top / Path(installed).relative_to(prefix)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(built, copy)
    shutil.copy(SOURCE / "LICENSE", top)
    return copies


def fill(top: Path, build: Path, version: str) -> str:
    """Makes the archive's contents in `top`, and returns the oldest glibc that can run them."""
    own = copy_own_files(build, top)
    if clashing := libraries_of(own[LIBRARY]).keys() - {ISAL}:
        sys.exit(f"make_archive: {LIBRARY} would bring {', '.join(sorted(clashing))} into the "
                 "user's program. It takes a build with -Dstatic_libraries=true and no sanitizer")
    binaries = [own[name] for name in (LIBRARY, *PROGRAMS)]
    bundle = own[LIBRARY].parent / BUNDLE
    output("strip", "--strip-debug", *binaries)
    originals = bundle_libraries(binaries, bundle)
    gcc_runtime = Path(output("gcc", "-print-libgcc-file-name").strip())
    sources = copy_licences({*LINKED_PACKAGES, *map(package_of, [*originals, gcc_runtime])},
                            top / "licenses")
    glibc = oldest_glibc([*binaries, *originals])
    (top / "README").write_text(README.format(version=version, machine=os.uname().machine,
                                              glibc=glibc, bundle=bundle.relative_to(top),
                                              sources=sources))
    return glibc


def for_every_user(member: tarfile.TarInfo) -> tarfile.TarInfo:
    member.uid = member.gid = 0
    member.uname = member.gname = "root"
    member.mode = 0o755 if member.mode & 0o100 else 0o644
    return member


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build directory")
    parser.add_argument("folder", type=Path, help="where to write the archive")
    arguments = parser.parse_args()
    version = json.loads(output("meson", "introspect", "--projectinfo", arguments.build))["version"]
    name = f"uroce-{version}-linux-{os.uname().machine}"
    archive = arguments.folder / f"{name}.tar.gz"
    with tempfile.TemporaryDirectory() as top:
        glibc = fill(Path(top), arguments.build, version)
        with tarfile.open(archive, "w:gz", compresslevel=6) as tar:
            tar.add(top, name, filter=for_every_user)
    print(f"{archive} needs glibc {glibc} or later")


if __name__ == "__main__":
    main()
