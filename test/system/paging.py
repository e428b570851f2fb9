# SPDX-License-Identifier: BSD-3-Clause
"""The ends of on-demand flows, and each way to read their regions' counters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pytest

from harness import Uroce, eventually

from .console import Console
from .monitors import exporting, free_address, get, samples
from .rundir import RuntimeDir, new_rundir
from .support import FAR, NEAR, Counters, on_memif

PAGING_COUNTERS = [
    "page_faults", "page_faults_sq", "page_faults_rq", "page_faults_remote", "page_prefetch",
    "page_invalidations", "page_faults_handled", "page_invalidations_handled"]


def need_paging(uroce: Uroce) -> None:
    info = uroce.ask("/rdma/info", "uroce0")
    if not info["odp"]:
        pytest.skip(info["odp_reason"])


def paging_only(values: Counters) -> Counters:
    return {name: values[name] for name in PAGING_COUNTERS}


class End:
    """One device of a uroce that has a JSON console, and an exporter at `address`."""

    def __init__(self, rundir: RuntimeDir, address: str, console: Console, prefix: str,
                 device: str) -> None:
        self.rundir, self.address, self.console = rundir, address, console
        self.uroce, self.prefix, self.device = console.uroce, prefix, device

    def regions(self) -> dict[str, Counters]:
        return self.uroce.items("/rdma/mr/list", self.device)

    def counters(self) -> Counters:
        """The paging counters of the device's only region."""
        [region] = self.regions().values()
        return paging_only(region)

    def totals(self) -> Counters:
        return paging_only(self.uroce.stats(self.device))

    def wait_until_empty(self) -> None:
        eventually(lambda: not self.regions(), f"the regions of {self.device} to go")

    def exported(self) -> dict[str, str]:
        """The rdma_mr_ series, without the labels of the device."""
        labels = f'device="{self.device}",port="1",prefix="{self.prefix}",'
        return {series.replace(labels, ""): value
                for series, value in samples(get(self.address, "/metrics")[1]).items()
                if re.match(r"rdma_mr_\w+\{" + labels, series)}

    def assert_every_reader_agrees(self) -> None:
        [(number, region)] = self.regions().items()
        counters = paging_only(region)
        assert self.console.reply(f"show mrs {self.device}") == {"items": {number: region}}
        pairs = "".join(f"{name} {value} " for name, value in counters.items())
        assert self.rundir.text(f"-f {self.prefix} show mr link {self.device}/1") == (
            f"dev {self.device} mrn {number} {pairs}\n")
        assert self.exported() == {
            f'rdma_mr_length_bytes{{mrn="{number}"}}': str(region["length"]),
            **{f'rdma_mr_{name}_total{{mrn="{number}"}}': str(value)
               for name, value in counters.items()}}


@contextmanager
def new_ends(link: str) -> Iterator[tuple[End, End]]:
    """The near and the far end: of `uroce --pair`, or of two processes on memif."""
    with new_rundir() as rundir:
        def start(*options: object, enter: list[str], role: str) -> Uroce:
            port = on_memif(rundir.directory / "memif", role) if link == "memif" else {}
            return rundir.adopt(role, Uroce(*options, enter=enter, **port))

        def console(role: str, *ports: str) -> Console:
            return Console(partial(start, role=role), rundir.directory / role, "--json",
                           ports=ports)

        end = partial(End, rundir, address := free_address())
        if link == "pair":
            both = console("pair", "--pair")
            near, far = end(both, "pair", "uroce0"), end(both, "pair", "uroce1")
        else:
            far = end(console("server", "--addr", f"{FAR}/24", "--listen"), "server", "uroce0")
            near = end(console("client", "--addr", f"{NEAR}/24"), "client", "uroce0")
        need_paging(near.uroce)
        with exporting(rundir.directory, address):
            yield near, far
