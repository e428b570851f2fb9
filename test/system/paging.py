# SPDX-License-Identifier: BSD-3-Clause
"""One end of on-demand flows, and each way to read its regions' counters."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import pytest

from harness import Uroce, eventually

from .monitors import exporting, free_address, get, samples
from .rig import Console
from .stat_site import Site, new_site
from .support import FAR, NEAR, Counters, on_memif

PAGE = 4096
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
    """A device of an instance that has a JSON console, and an exporter at `address`."""

    def __init__(self, site: Site, address: str, console: Console, prefix: str, device: str):
        self.site, self.address, self.console = site, address, console
        self.uroce, self.prefix, self.device = console.uroce, prefix, device

    def regions(self) -> dict[str, Counters]:
        return self.uroce.items("/rdma/mr/list", self.device)

    def counters(self) -> Counters:
        """Of its only region."""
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
        assert self.site.text(f"-f {self.prefix} show mr link {self.device}/1") == (
            f"dev {self.device} mrn {number} {pairs}\n")
        assert self.exported() == {
            f'rdma_mr_length_bytes{{mrn="{number}"}}': str(region["length"]),
            **{f'rdma_mr_{name}_total{{mrn="{number}"}}': str(value)
               for name, value in counters.items()}}


@contextmanager
def new_ends(link: str) -> Iterator[tuple[End, End]]:
    """The near and the far end: of `pair`, or of two processes on `memif`."""
    with new_site() as site:
        def start(*options: object, enter: list[str], role: str) -> Uroce:
            port = on_memif(site.directory / "memif", role) if link == "memif" else {}
            return site.adopt(role, Uroce(*options, enter=enter, **port))

        def console(role: str, *ports: str) -> Console:
            return Console(partial(start, role=role), site.directory / role, "--json", ports=ports)

        end = partial(End, site, address := free_address())
        if link == "pair":
            both = console("pair", "--pair")
            near, far = end(both, "pair", "uroce0"), end(both, "pair", "uroce1")
        else:
            far = end(console("server", "--addr", f"{FAR}/24", "--listen"), "server", "uroce0")
            near = end(console("client", "--addr", f"{NEAR}/24"), "client", "uroce0")
        need_paging(near.uroce)
        with exporting(site.directory, address):
            yield near, far
