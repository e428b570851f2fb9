# SPDX-License-Identifier: BSD-3-Clause
"""uroce's own packet captures, and their files."""

import time

import pytest

from harness import CommandError, eventually

from .captures import captured, dissect
from .support import FAR, NEAR, assert_done, replies, run, start_load

FRAMES = ["sent_pkts", "rcvd_pkts", "sent_other_pkts", "rcvd_other_pkts"]


def test_the_file_is_complete_after_an_orderly_exit(tmp_path):
    pcap, began = tmp_path / "Pair.pcap", time.time()
    result = run("--pair", "--json", "-i", stdin=f"""
        capture uroce0 {pcap} snaplen 100
        flow add uroce0 to {FAR} op write size 1K count 100
        start
        wait
        sleep 0.02
        show stats uroce0""")
    started, _, _, counters = replies(result)
    assert started == {"state": "on", "frames": 0, "missed": 0, "bytes": 24}
    assert pcap.stat().st_mode & 0o777 == 0o600
    frames = dissect(pcap, "frame.time_epoch", "frame.len", "frame.cap_len", only="frame")
    # The exit adds a DREQ and its DREP.
    assert len(frames) == sum(counters[name] for name in FRAMES) + 2
    assert all(int(kept) == min(int(length), 100) for _, length, kept in frames)
    times = [float(frame[0]) for frame in frames]
    assert began < times[0] and times == sorted(times) and times[-1] < time.time()


def test_a_refused_capture_changes_nothing(pair, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("keep")
    for words, cause in [([f"file={precious}"], "exists"), ([f"file={tmp_path}/no/x"], "No such"),
                         (["max=1M"], "file"), (["file="], "file"),
                         (["off", f"file={tmp_path}/x"], "either")]:
        with pytest.raises(CommandError, match=cause):
            pair.ask("/rdma/capture", "uroce0", *words)
    with captured(pair, tmp_path / "first"):
        with pytest.raises(CommandError, match="already"):
            pair.ask("/rdma/capture", "uroce0", file=tmp_path / "second")
        assert pair.ask("/rdma/capture", "uroce0")["state"] == "on"
    assert precious.read_text() == "keep"
    assert {path.name for path in tmp_path.iterdir()} == {"precious", "first"}


def wait_for_end(uroce):
    eventually(lambda: uroce.ask("/rdma/capture", "uroce0")["state"] != "on", "the capture to end")
    return uroce.ask("/rdma/capture", "uroce0", "off")


def test_a_capture_stops_at_its_largest_size(pair, tmp_path):
    start_load(pair)
    pair.ask("/rdma/capture", "uroce0", file=tmp_path / "pcap", max="64K")
    reply = wait_for_end(pair)
    assert reply["state"] == "full"
    assert 65536 - 200 < reply["bytes"] == (tmp_path / "pcap").stat().st_size <= 65536
    assert len(dissect(tmp_path / "pcap", "frame.len")) == reply["frames"]


def test_a_full_disk_ends_the_capture_and_not_the_traffic(namespace, start, tmp_path):
    small_disk = ["unshare", "--mount", "sh", "-c",
                  'mount -t tmpfs -o size=1M tmpfs "$0" && exec "$@"', tmp_path]
    uroce = start("--pair", enter=[*namespace.enter, *small_disk])
    uroce.ask("/rdma/capture", "uroce0", file=tmp_path / "pcap")
    assert_done(uroce.run_flow(FAR, "write", size="64K", count=100, verify=1), 100)
    reply = wait_for_end(uroce)
    assert (reply["state"], reply["reason"]) == ("failed", "No space left on device")
    assert reply["missed"] > 0
    seen_inside = f"/proc/{uroce.process.pid}/root{tmp_path}/pcap"
    assert len(dissect(seen_inside, "frame.len", only="frame")) == reply["frames"] > 0


def test_a_flow_has_its_dscp_both_ways_and_its_data_is_ecn_capable(pair, tmp_path):
    with captured(pair, tmp_path / "pcap"):
        assert_done(pair.run_flow(FAR, "write", count=50, dscp=26), 50)
    frames = dissect(tmp_path / "pcap", "ip.src", "ip.dsfield.dscp", "ip.dsfield.ecn",
                     only="infiniband.bth.destqp > 1")
    assert {(source, dscp) for source, dscp, _ in frames} == {(NEAR, "26"), (FAR, "26")}
    assert {ecn for source, _, ecn in frames if source == NEAR} == {"2"}
