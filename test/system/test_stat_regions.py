# SPDX-License-Identifier: BSD-3-Clause
"""uroce-stat's `show mr` and rdma_mr_ series, on made-up regions."""

import re
import time

import pytest

from harness import UROCE_STAT, eventually

from .monitors import free_address, get, running, samples
from .rundir import PagedReplies

LIST = "/rdma/mr/list,x0,from="


def on_demand(faults, invalidations=0):
    return {"length": 4096, "pid": 1, "odp": 1, "page_faults": faults,
            "page_invalidations": invalidations}


ORDINARY = {"length": 4096, "pid": 1, "odp": 0}


def serve(rundir, regions):
    fake = rundir.fake()
    fake.add_device("x0", hw_counters={"page_faults": 0, "page_invalidations": 0})
    fake.replies["/rdma/info,x0"]["odp"] = 1
    fake.replies = PagedReplies(fake.replies, regions, "/rdma/mr/list,x0")
    return fake


@pytest.fixture
def address():
    return free_address()


def exporter(rundir, address, *options):
    return running(UROCE_STAT, "export", "--listen", address, *options, runtime=rundir.directory)


def exported_faults(address):
    text = eventually(lambda: get(address, "/metrics")[1], "the exporter to answer")
    return {int(re.search(r'mrn="(\d+)"', series)[1]): int(value)
            for series, value in samples(text).items()
            if series.startswith("rdma_mr_page_faults_total")}


def test_show_mr_has_the_shape_of_iproute2(rundir):
    serve(rundir, {2: on_demand(2**64 - 1, 3), 600: ORDINARY})
    first = "dev x0 mrn 2 page_faults 18446744073709551615 page_invalidations 3 \n"
    for words in ["show mr", "s m", "list mr link x0/1", "show mr link x0", "show mr dev x0"]:
        assert rundir.text(words) == first + "dev x0 mrn 600 \n"
    assert rundir.text("-j show mr") == (
        '[{"ifindex":0,"ifname":"x0","mrn":2,"page_faults":18446744073709551615,'
        '"page_invalidations":3},{"ifindex":0,"ifname":"x0","mrn":600}]\n')
    assert rundir.text("-p show mr").startswith("dev x0 mrn 2 \n    page_faults 1")
    assert rundir.text("show mr mrn 2") == rundir.text("show mr dev x0 mrn 1-5,7") == first
    assert (rundir.text("show mr mrn 3"), rundir.json("show mr mrn 3")) == ("", [])


@pytest.mark.parametrize("words, cause", [
    ("show mr link y0", "unknown device 'y0'"), ("show mr link x0/2", "only port 1"),
    ("show mr dev", "missing"), ("show mr mrn", "missing"), ("show mr mrn x", "mrn"),
    ("show mr junk", "junk"), ("show mr --mrs 1", "takes no --mrs"), ("export --mrs 1M", "mrs")])
def test_bad_words_are_refused(rundir, words, cause):
    serve(rundir, {1: ORDINARY})
    assert cause in rundir.refusal(words)


def test_a_list_whose_pages_loop_fails_and_spoils_no_other_series(rundir, address):
    fake = serve(rundir, {1: on_demand(1), 600: ORDINARY})
    fake.replies[LIST + "250"] = {"items": {}, "next": 250}
    assert "never end" in rundir.refusal("show mr")
    with exporter(rundir, address):
        assert exported_faults(address) == {}
        values = samples(get(address, "/metrics")[1])
    assert values['rdma_scrape_errors{prefix="fake"}'] == "1"
    assert values['rdma_page_faults_total{device="x0",port="1",prefix="fake"}'] == "0"


def test_of_100000_regions_few_are_exported_and_only_their_pages_are_read_again(rundir, address):
    regions = {number: on_demand(number) if number % 2 == 0 else ORDINARY
               for number in range(1, 100001)}
    regions[40] = on_demand(7, invalidations=10**6)
    fake = serve(rundir, regions)
    expected = {40: 7, **{number: number for number in range(99940, 100001, 2)}}
    with exporter(rundir, address):
        assert exported_faults(address) == expected
        fake.requests.clear()
        regions[40]["page_faults"] = expected[40] = 8
        del regions[99950], expected[99950]
        assert exported_faults(address) == expected
    assert [request for request in fake.requests if request.startswith(LIST)] == [
        LIST + "40", LIST + "99940"]


def test_regions_that_page_now_come_before_those_that_did(rundir, address):
    regions = {1: on_demand(5), 2: on_demand(900), 3: on_demand(800), 4: on_demand(6)}
    serve(rundir, regions)
    with exporter(rundir, address, "--mrs", 2):
        assert exported_faults(address) == {2: 900, 3: 800}
        regions[1] = on_demand(6)
        time.sleep(0.002 * len(regions))  # the lifespan of the listing
        assert exported_faults(address) == {1: 6, 2: 900}


def test_with_mrs_0_no_region_is_listed(rundir, address):
    fake = serve(rundir, {1: on_demand(5)})
    with exporter(rundir, address, "--mrs", 0):
        assert exported_faults(address) == {}
    assert "/rdma/info,x0" in fake.requests and LIST + "0" not in fake.requests
