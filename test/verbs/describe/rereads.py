# SPDX-License-Identifier: BSD-3-Clause
"""Usage: rereads.py FILE. Opens FILE in many ways, and reads it again for each line of stdin.

Each round prints one line: a JSON object with what each way has read.
"""

import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Callable

Reader = Callable[[], bytes]

libc = ctypes.CDLL(None)
libc.fopen.restype = libc.fdopen.restype = ctypes.c_void_p
text = ctypes.create_string_buffer(100)
path = sys.argv[1]


def by_seeking(descriptor: int, through: int | None = None) -> Reader:
    def read() -> bytes:
        os.lseek(descriptor if through is None else through, 0, os.SEEK_SET)
        return os.read(descriptor, 100)
    return read


def by_stream(pointer: int, function: str, *arguments: object) -> Reader:
    stream = ctypes.c_void_p(pointer)

    def read() -> bytes:
        libc[function](stream, *arguments)
        libc.fgets(text, len(text), stream)
        return text.value
    return read


def by_reading_first(function: str) -> Reader:
    """Reads a stream that was rewound in the round before."""
    stream = ctypes.c_void_p(libc.fopen(path.encode(), b"r"))
    line, size = ctypes.c_char_p(), ctypes.c_size_t()
    arguments: dict[str, tuple[object, ...]] = {
        "fgets": (text, len(text), stream),
        "fread": (text, 1, len(text), stream),
        "getline": (ctypes.byref(line), ctypes.byref(size), stream),
        "__isoc99_fscanf": (stream, b"%99[^!]", text),
    }

    def read() -> bytes:
        ctypes.memset(text, 0, len(text))
        libc[function](*arguments[function])
        libc.rewind(stream)
        return line.value or text.value
    return read


def by_call(function: str, *arguments: object) -> Reader:
    descriptor = os.open(path, os.O_RDONLY)

    def read() -> bytes:
        length = libc[function](descriptor, text, len(text), *arguments)
        return text.raw[:length]
    return read


def by_python() -> Reader:
    file = open(path)

    def read() -> bytes:
        file.seek(0)
        return file.read().encode()
    return read


def by_vector() -> Reader:
    descriptor, buffer = os.open(path, os.O_RDONLY), bytearray(100)

    def read() -> bytes:
        length = os.preadv(descriptor, [buffer], 0)
        return bytes(buffer[:length])
    return read


def by_first_read() -> Reader:
    """Reads a descriptor that was opened in the round before."""
    waiting = [os.open(path, os.O_RDONLY)]

    def read() -> bytes:
        waiting.append(os.open(path, os.O_RDONLY))
        return os.read(waiting.pop(0), 100)
    return read


def by_child() -> Reader:
    descriptor = os.open(path, os.O_RDONLY)
    return lambda: subprocess.check_output(
        [sys.executable, "-c", "import os; os.write(1, os.pread(0, 100, 0))"], stdin=descriptor)


def use_numbers_for_other_files() -> None:
    """Makes the library first see each of the next descriptor numbers as an ordinary file."""
    descriptors = [os.open("/dev/null", os.O_RDONLY) for _ in range(50)]
    for descriptor in descriptors:
        os.read(descriptor, 1)
        os.close(descriptor)


def main() -> None:
    use_numbers_for_other_files()
    directory, name = os.path.split(path)
    parent = os.open(directory, os.O_RDONLY)
    os.chdir(directory)
    original = os.open(path, os.O_RDONLY)
    start = ctypes.create_string_buffer(64)
    positioned = libc.fopen(path.encode(), b"r")
    libc.fgetpos(ctypes.c_void_p(positioned), start)
    readers = {
        "lseek": by_seeking(original),
        "fcntl": by_seeking(os.dup(original)),
        "dup": by_seeking(libc.dup(original), through=original),
        "dup2": by_seeking(os.dup2(original, 45)),
        "dup3": by_seeking(os.dup2(original, 46, inheritable=False)),
        "openat": by_seeking(os.open(name, os.O_RDONLY, dir_fd=parent)),
        "relative": by_seeking(os.open(name, os.O_RDONLY)),
        "pread": by_call("pread", ctypes.c_long(0)),
        "__pread64_chk": by_call("__pread64_chk", ctypes.c_long(0), ctypes.c_size_t(len(text))),
        "preadv": by_vector(),
        "rewind": by_stream(libc.fopen(path.encode(), b"r"), "rewind"),
        "fseek": by_stream(libc.fopen(name.encode(), b"r"), "fseek", ctypes.c_long(0), 0),
        "fseeko": by_stream(libc.fdopen(os.open(path, 0), b"r"), "fseeko", ctypes.c_long(0), 0),
        "fsetpos": by_stream(positioned, "fsetpos", start),
        **{call: by_reading_first(call)
           for call in ("fgets", "fread", "getline", "__isoc99_fscanf")},
        "python": by_python(),
        "first read": by_first_read(),
        "child": by_child(),
    }
    for _ in sys.stdin:
        print(json.dumps({way: read().decode() for way, read in readers.items()}), flush=True)


main()
