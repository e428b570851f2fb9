# SPDX-License-Identifier: BSD-3-Clause
"""Usage: path_calls.py FILE TEXT. Reaches FILE through each call of libc that takes a path."""

import ctypes
import errno
import os
import sys

AT_FDCWD = -100
PATH_MAX = 4096
GLOB_NOMATCH = 3

libc = ctypes.CDLL(None, use_errno=True)
buffer = ctypes.create_string_buffer(PATH_MAX)


class Glob(ctypes.Structure):
    _fields_ = [("count", ctypes.c_size_t), ("paths", ctypes.POINTER(ctypes.c_char_p)),
                ("rest", ctypes.c_void_p * 8)]


def call(name: str, *arguments: object) -> int:
    return int(libc[name](*arguments))


def pointer_from(name: str, *arguments: object) -> ctypes.c_void_p:
    function = libc[name]
    function.restype = ctypes.c_void_p
    result = function(*arguments)
    assert result, name
    return ctypes.c_void_p(result)


def check_reading(bits: str, path: bytes, text: bytes) -> None:
    for file in (call(f"open{bits}", path, 0), call(f"openat{bits}", AT_FDCWD, path, 0),
                 call(f"__open{bits}_2", path, 0), call(f"__openat{bits}_2", AT_FDCWD, path, 0),
                 call("fileno", pointer_from(f"fopen{bits}", path, b"r"))):
        assert os.read(file, 100) == text
    stream = pointer_from(f"freopen{bits}", path, b"r", pointer_from("tmpfile"))
    assert os.read(call("fileno", stream), 100) == text
    assert call(f"open{bits}", path, os.O_WRONLY) == -1 and ctypes.get_errno() == errno.EACCES


def check_status(bits: str, path: bytes) -> None:
    for name in "stat", "lstat", "statfs", "statvfs":
        assert call(name + bits, path, buffer) == 0, name
        assert call(name + bits, path + b"x", buffer) == -1 and ctypes.get_errno() == errno.ENOENT
    assert call(f"fstatat{bits}", AT_FDCWD, path, buffer, 0) == 0
    # Programs built for glibc 2.32 or older call the __xstat family.
    assert call(f"__xstat{bits}", 0, path, buffer) == call(f"__lxstat{bits}", 0, path, buffer) == 0
    assert call(f"__fxstatat{bits}", 0, AT_FDCWD, path, buffer, 0) == 0


def check_listing(bits: str, path: bytes) -> None:
    directory = os.path.dirname(path)
    count = len(os.listdir(directory)) + 2
    assert call(f"scandir{bits}", directory, buffer, None, None) == count
    assert call(f"scandirat{bits}", AT_FDCWD, directory, buffer, None, None) == count
    found = Glob()
    assert call(f"glob{bits}", path.replace(b"uroce0", b"*"), 0, None, ctypes.byref(found)) == 0
    assert found.paths[:found.count] == [path]
    assert call(f"glob{bits}", path + b"?", 0, None, ctypes.byref(found)) == GLOB_NOMATCH


def check_names(path: bytes) -> None:
    crooked = path.replace(b"uroce0", b"uroce0/../uroce0/")
    for name, *rest in (("realpath", buffer), ("realpath", None), ("canonicalize_file_name",),
                        ("__realpath_chk", buffer, PATH_MAX)):
        assert ctypes.string_at(pointer_from(str(name), crooked, *rest)) == path
    link = b"/sys/class/infiniband_verbs/uverbs0/device"
    assert {call("readlink", link, buffer, 100), call("readlinkat", AT_FDCWD, link, buffer, 100),
            call("__readlink_chk", link, buffer, 100, 100),
            call("__readlinkat_chk", AT_FDCWD, link, buffer, 100, 100),
            } == {len("../../infiniband/uroce0/device")}


def check_access(path: bytes) -> None:
    for name in "access", "eaccess", "euidaccess":
        assert (call(name, path, os.R_OK), call(name, path, os.W_OK)) == (0, -1)
    assert call("faccessat", AT_FDCWD, path, os.R_OK, 0) == 0
    assert call("statx", AT_FDCWD, path, 0, 0, buffer) == 0
    assert call("access", None, os.F_OK) == -1 and ctypes.get_errno() == errno.EFAULT


def main(path: bytes, text: bytes) -> None:
    for bits in "", "64":
        check_reading(bits, path, text + b"\n")
        check_status(bits, path)
        check_listing(bits, path)
    descriptors = os.listdir("/proc/self/fd")
    check_names(path)
    check_access(path)
    assert os.listdir("/proc/self/fd") == descriptors


main(*map(os.fsencode, sys.argv[1:]))
