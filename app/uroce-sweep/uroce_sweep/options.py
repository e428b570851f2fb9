# SPDX-License-Identifier: BSD-3-Clause
"""The command line."""

import argparse
import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import NoReturn

SUFFIXES = {"G": 1 << 30, "M": 1 << 20, "K": 1 << 10, "": 1}
MAX_SIZE = 2 << 30
MAX_QPS = 65535
# uroce takes --net 16 times, and one is for the receiver.
MAX_SENDERS = 15
MAX_FLOWS = 1024
MAX_SECONDS = 1e6
MIN_SECONDS = 0.01
# The flow's parameters that the sweep sets, and the options for them.
OWN_KEYS = {"to": "--to", "op": "--op", "size": "--sizes", "qps": "--qps", "count": "--seconds",
            "seconds": "--seconds", "warmup": "--warmup", "device": "--from"}
EXAMPLES = """examples:
  uroce-sweep --from rte --to 192.0.2.2 --sizes 64-1M --qps 1,4
  uroce-sweep --senders 8 --bottleneck rate=500 --dcqcn on,off --output incast

It writes NAME.csv with a row for each run, NAME-time.csv with a row for each
interval, and the plot NAME.png. See uroce-sweep(1)."""


@dataclass
class Options:
    sources: list[str]
    to: str | None
    senders: int | None
    flows: int
    op: str
    sizes: list[int]
    qps: list[int]
    seconds: float
    warmup: float
    flow: list[str]
    bottleneck: str | None
    dcqcn: list[bool | None]  # None: as the devices have it
    interval: float
    output: str
    plot: str


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\n")


def format_size(size: int) -> str:
    """Writes 65536 as 64K, and 1000 as 1000."""
    return next((f"{size // factor}{suffix}" for suffix, factor in SUFFIXES.items()
                 if size >= factor and size % factor == 0), "0")


def parse_number(text: str, least: int, most: int) -> int:
    """As uroce reads a number. "096" is refused, since it is a part of "4,096"."""
    match = re.fullmatch(r"\s*(0X[0-9A-F]+|0|[1-9][0-9]{0,20})([KMG]?)\s*", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number such as 4096 or 4K")
    number = int(match[1], 0) * SUFFIXES[match[2]]
    if not least <= number <= most:
        raise argparse.ArgumentTypeError(
            f"{text!r} is out of range: use {least} to {format_size(most)}")
    return number


def numbers(least: int, most: int) -> Callable[[str], list[int]]:
    """A parser of lists, in which LOW-HIGH stands for LOW, its doublings below HIGH, and HIGH."""
    def parse(text: str) -> list[int]:
        found = set()
        for part in text.split(","):
            ends = part.split("-", 1) if part.strip().find("-") > 0 else [part, part]
            low, high = (parse_number(end, least, most) for end in ends)
            if low > high:
                raise argparse.ArgumentTypeError(f"{part!r} runs backwards")
            while low < high:
                found.add(low)
                low = 2 * low or 1
            found.add(high)
        return sorted(found)

    return parse


def seconds(least: float) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not least <= value <= MAX_SECONDS:
            raise argparse.ArgumentTypeError(
                f"{text!r} is not valid: use {least} to {MAX_SECONDS:.0f} seconds")
        return value

    return parse


def words(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()]


def switches(text: str) -> list[bool]:
    states = {"on": True, "1": True, "off": False, "0": False}
    chosen = words(text.lower())
    if not chosen or set(chosen) - set(states):
        raise argparse.ArgumentTypeError(f"{text!r} is not on, off or on,off")
    return list(dict.fromkeys(states[word] for word in chosen))


def flow_parameters(text: str) -> list[str]:
    for word in words(text):
        key = word.partition("=")[0].strip().lower()
        if key in OWN_KEYS:
            raise argparse.ArgumentTypeError(f"the sweep sets {key}: use {OWN_KEYS[key]}")
    return words(text)


def make_parser(version: str) -> Parser:
    parser = Parser(
        prog="uroce-sweep", usage="%(prog)s [options]", epilog=EXAMPLES, allow_abbrev=False,
        description="Runs flows for each size and number of QPs, with all senders at once.",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--from", dest="sources", metavar="PLACE", type=words, action="extend", default=[],
        help="the senders, as [DEVICE@]INSTANCE,... INSTANCE is a uroce's file prefix or telemetry "
             "socket, and DEVICE may be a pattern")
    add("--to", metavar="PLACE", help="the receiver, as [DEVICE@]INSTANCE or an IP address")
    add("--senders", metavar="N", type=lambda text: parse_number(text, 1, MAX_SENDERS),
        help="without those two: start a uroce with N senders and a receiver (default: 1)")
    add("--flows", metavar="N", type=lambda text: parse_number(text, 1, MAX_FLOWS), default=1,
        help="flows from each sender (default: 1)")
    add("--op", metavar="OP", default="write", help="the operation (default: write)")
    add("--sizes", metavar="LIST", type=numbers(0, MAX_SIZE), default="64K",
        help="bytes in a message: 64,4K,1M, or 64-1M for its doublings (default: 64K)")
    add("--qps", metavar="LIST", type=numbers(1, MAX_QPS), default="1",
        help="QPs in a flow, listed in the same way (default: 1)")
    add("--seconds", metavar="SECONDS", type=seconds(MIN_SECONDS), default=2.0,
        help="the length of each run (default: 2)")
    add("--warmup", metavar="SECONDS", type=seconds(0), default=0.0,
        help="traffic before each run that is not counted (default: 0)")
    add("--flow", metavar="SPEC", type=flow_parameters, action="extend", default=[],
        help="further parameters of the flows, as in type=ud,depth=16")
    add("--bottleneck", metavar="SPEC",
        help="a bottleneck in front of the receiver, as in rate=500,queue=1M; the rate is in Mb/s")
    add("--dcqcn", metavar="LIST", type=switches, default=[None],
        help="run with congestion control on, off or on,off (default: leave it)")
    add("--interval", metavar="SECONDS", type=seconds(MIN_SECONDS), default=0.1,
        help="the time between two samples (default: 0.1)")
    add("--output", metavar="NAME", default="sweep",
        help="how the files' names begin (default: sweep)")
    add("--plot", metavar="FORMAT", type=str.lower, choices=["png", "svg", "pdf", "none"],
        default="png", help="png, svg, pdf or none (default: png)")
    add("--version", action="version", version=f"%(prog)s {version}")
    return parser


def parse_options(version: str) -> Options:
    parser = make_parser(version)
    options = Options(**vars(parser.parse_args()))
    if bool(options.sources) != bool(options.to):
        parser.error("give both --from and --to, or neither")
    if options.sources and options.senders:
        parser.error("--senders starts a uroce of its own, so it excludes --from and --to")
    if options.output.endswith("/") or not options.output:
        parser.error("--output needs the beginning of a file's name")
    options.output = re.sub(r"(?i)(?<=[^/])\.(csv|png|svg|pdf)$", "", options.output)
    return options
