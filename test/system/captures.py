# SPDX-License-Identifier: BSD-3-Clause
"""Makes uroce capture its frames, and reads the capture with tshark."""

import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from harness import Uroce

CNP = "129"


@contextmanager
def captured(uroce: Uroce, pcap: Path, device: str = "uroce0") -> Iterator[None]:
    """Captures the device's frames into `pcap` within the `with`. No frame may be missed."""
    uroce.ask("/rdma/capture", device, file=pcap)
    try:
        yield
    finally:
        reply = uroce.ask("/rdma/capture", device, "off")
    assert (reply["state"], reply["missed"]) == ("off", 0), reply


def dissect(pcap: Path, *fields: str, only: str = "udp.dstport == 4791") -> list[tuple[str, ...]]:
    """The given fields of each frame that matches `only`. A truncated file is an error."""
    output = subprocess.run(
        ["tshark", "-n", "-r", str(pcap), "-Y", only, "-o", "ip.check_checksum:TRUE", "-T",
         "fields", "-E", "occurrence=f", *(f"-e{field}" for field in fields)],
        capture_output=True, text=True, timeout=60, check=True).stdout
    return [tuple(line.split("\t")) for line in output.splitlines()]
