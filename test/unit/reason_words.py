#!/usr/bin/python3
# SPDX-License-Identifier: BSD-3-Clause
"""Fails unless doc/failures.md has a row for each reason word in the source, and for no other.

A reason word is a one-word string that is passed as a function's `const char *reason`.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PAGE = "doc/failures.md"
TAKES_REASON = re.compile(r"^(static )?\w[^\n(;]*?(\w+)\(([^()]*)const char \*reason\b", re.M)
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|[(){},]')


def words_in_argument(source: str, parenthesis: int, position: int) -> Iterator[str]:
    depth = 0
    for match in TOKEN.finditer(source, parenthesis):
        token = match[0]
        depth += (token in "({") - (token in ")}")
        position -= depth == 1 and token == ","
        if depth == 0:
            return
        if position == 0 and re.fullmatch(r'"\w+"', token):
            yield token.strip('"')


def words_in_source() -> set[str]:
    sources = [path.read_text() for top in ("app", "drivers", "lib")
               for path in (ROOT / top).rglob("*.[ch]")]
    public = {match for source in sources for match in TAKES_REASON.findall(source) if not match[0]}
    words: set[str] = set()
    for source in sources:
        for _, name, before in public.union(TAKES_REASON.findall(source)):
            for call in re.finditer(rf"\b{name}(?=\()", source):
                words.update(words_in_argument(source, call.end(), before.count(",")))
    return words


def main() -> int:
    used = words_in_source()
    listed = set(re.findall(r"^\| `(\w+)` \|", (ROOT / PAGE).read_text(), re.M))
    for word in sorted(used - listed):
        print(f"{PAGE} has no row for the reason {word}")
    for word in sorted(listed - used):
        print(f"{PAGE} has a row for {word}, which was not found in the source")
    print(f"{len(used)} reason words")
    return int(used != listed)


if __name__ == "__main__":
    sys.exit(main())
