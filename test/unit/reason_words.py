#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails unless the reason words of reasons.h are exactly those of doc/failures.md, and all used.

It also fails if the source passes a word as a `const char *reason` without its REASON_ name.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HEADER = "lib/transport/reasons.h"
PAGE = "doc/failures.md"
TAKES_REASON = re.compile(r"^(static )?\w[^\n(;]*?(\w+)\(([^()]*)const char \*reason\b", re.M)
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[(){},]')


def literals_in_argument(source: str, parenthesis: int, position: int) -> Iterator[str]:
    """The one-word strings in argument `position` of the call that opens at `parenthesis`."""
    depth = 0
    for match in TOKEN.finditer(source, parenthesis):
        token = match[0]
        if token in ("(", "{"):
            depth += 1
        elif token in (")", "}"):
            depth -= 1
        elif token == "," and depth == 1:
            position -= 1
        elif position == 0 and re.fullmatch(r'"\w+"', token):
            yield token
        if depth == 0:
            return


def literal_reasons(sources: dict[Path, str]) -> Iterator[tuple[Path, str]]:
    public = {(static, name, before) for source in sources.values()
              for static, name, before in TAKES_REASON.findall(source) if not static}
    for path, source in sources.items():
        for _, name, before in public.union(TAKES_REASON.findall(source)):
            for call in re.finditer(rf"\b{name}(?=\()", source):
                for literal in literals_in_argument(source, call.end(), before.count(",")):
                    yield path, literal


def faults() -> Iterator[str]:
    sources = {path.relative_to(ROOT): path.read_text() for top in ("app", "drivers", "lib")
               for path in (ROOT / top).rglob("*.[ch]")}
    words = dict(re.findall(r'^#define (REASON_\w+) "(\w+)"', sources.pop(Path(HEADER)), re.M))
    used = {name for source in sources.values() for name in re.findall(r"\bREASON_\w+", source)}
    listed = set(re.findall(r"^\| `(\w+)` \|", (ROOT / PAGE).read_text(), re.M))

    for word in sorted(set(words.values()) - listed):
        yield f"{PAGE} has no row for the reason {word}"
    for word in sorted(listed - set(words.values())):
        yield f"{PAGE} has a row for {word}, which {HEADER} lacks"
    for name in sorted(words.keys() - used):
        yield f"nothing uses {name}"
    for path, literal in literal_reasons(sources):
        yield f"{path} passes the reason {literal} without a name from {HEADER}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or 0)
