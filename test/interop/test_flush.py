# SPDX-License-Identifier: BSD-3-Clause
"""Flushes against the rxe of Linux 6.12, in both roles. peer/flushes.c has the scenarios."""

import os
import zlib
from functools import cache

import pytest

from harness.release import IS_DEBIAN_12
from verbs.releases import newest_release

from .capture import read_frames, tshark, zlib_icrc
from .checks import SIDES, RunResult, check_counters_agree, check_nobody_gave_up, check_wire
from .exchange import PCAP, Plan, run_plan
from .guest import output_of
from .link import OTHER, first_packet

FLUSH, READ_RESPONSE_ONLY, REMOTE_ACCESS_NAK = 28, 16, 0x62
# A flush's headers, counted from the frame's end.
TRANSPORT_HEADERS, FETH, RETH_ADDRESS = slice(-36, -4), slice(-24, -20), slice(-20, -12)
GLOBAL, PERSISTENT, WHOLE = 0x01, 0x02, 0x10
# Each scenario's placement type. It has three rounds of four flushes, and then one that is refused.
SCENARIOS = {"flush-global": GLOBAL, "flush-persistent": PERSISTENT}
ROUNDS = 3
REGION_SIZE = 2 << 20

# rxe flushes persistently only in a DAX device. This makes the guest's NVDIMM one.
MAKE_DAX_DEVICE = """
modprobe -a nfit dax_pmem device_dax
cd /sys/bus/nd
until [ -e devices/dax0.0 ]; do sleep 0.1; done
[ ! -e drivers/nd_pmem/namespace0.0 ] || echo namespace0.0 >drivers/nd_pmem/unbind
cat /proc/sys/kernel/random/uuid >devices/dax0.0/uuid
echo ram >devices/dax0.0/mode
echo namespace0.0 >devices/dax0.0/namespace
echo dax0.0 >drivers/dax_pmem/bind
"""


@cache
def variables_of_rxe(guest):
    output_of(*guest.inside, "sh", "-ec", MAKE_DAX_DEVICE)
    variables = ["PERSISTENT_MEMORY=/dev/dax0.0"]
    if IS_DEBIAN_12:
        # The installed rdma-core can't post a flush.
        libraries = newest_release().libraries
        for library in libraries / "libibverbs.so.1", *libraries.glob("libibverbs/librxe-*"):
            copy = guest.share(library)
        variables += [f"LD_LIBRARY_PATH={os.path.dirname(copy)}", "RDMAV_DRIVERS=rxe"]
    return variables


@pytest.fixture
def run(guest, tmp_path):
    if guest.name == "linux6.1":
        pytest.skip("linux6.1 can't run flush")
    file = tmp_path / "persistent"
    file.write_bytes(bytes(REGION_SIZE))
    variables = {"rxe": variables_of_rxe(guest), "uroce": [f"PERSISTENT_MEMORY={file}"]}
    return lambda plan, loss=None: RunResult(run_plan(guest, plan, tmp_path, loss, variables))


def rxe_icrc(frame):
    """rxe's CRC goes on over a flush's transport headers, for a second time."""
    right = int.from_bytes(zlib_icrc(frame), "little")
    return zlib.crc32(frame[TRANSPORT_HEADERS], right).to_bytes(4, "little")


def check_scenario(result, frames, scenario):
    requester, kind = result.plan.requester, SCENARIOS[scenario]
    flushes = [(packet.psn, frames[packet.number]) for packet in result.packets(requester, scenario)
               if packet.opcode == FLUSH]
    feths = {psn: int.from_bytes(frame[FETH], "big") for psn, frame in flushes}
    assert list(feths.values()) == ROUNDS * [kind, kind | GLOBAL, kind, kind | WHOLE] + [PERSISTENT]
    answers = result.packets(OTHER[requester], scenario)
    assert {packet.psn for packet in answers if packet.opcode == READ_RESPONSE_ONLY} == set(
        list(feths)[:-1])
    assert {packet.psn for packet in answers if packet.syndrome == REMOTE_ACCESS_NAK} == {
        flushes[-1][0]}
    # uroce begins with the right ICRC, which rxe ignores.
    first = flushes[0][1]
    assert first[-4:] == (zlib_icrc if requester == "uroce" else rxe_icrc)(first)
    assert {psn for psn, frame in flushes if frame[-4:] == rxe_icrc(frame)} == feths.keys()


def check_decoding(pcap):
    """tshark 4.4 knows the FETH, but looks for the level in other bits than Linux has it in."""
    rows = tshark(pcap, f"infiniband.bth.opcode == {FLUSH}", "infiniband.feth.plt",
                  "infiniband.reth.dmalen")
    assert {int(row["infiniband.feth.plt"]) for row in rows} == {1, 2, 3}
    assert {int(row["infiniband.reth.dmalen"]) for row in rows} == {
        0, 8, 9000, REGION_SIZE - 1, REGION_SIZE}


@pytest.mark.parametrize("ip_version, over_udp", [
    (4, False), *(pytest.param(*cell, marks=pytest.mark.full)
                  for cell in [(6, False), (4, True), (6, True)])],
    ids=["ipv4-port", "ipv6-port", "ipv4-udp", "ipv6-udp"])
@pytest.mark.parametrize("requester", SIDES, ids="{}_requests".format)
def test_both_placement_types_and_both_levels(run, requester, ip_version, over_udp):
    # A lossy plan has a short ACK timeout, which uroce meets twice before it tries rxe's ICRC.
    result = run(Plan(tuple(SCENARIOS), requester, requester, requester, ip_version=ip_version,
                      lossy=requester == "uroce", over_udp=over_udp), {})

    frames = read_frames(result.outcome.pcap)
    for scenario in SCENARIOS:
        check_scenario(result, frames, scenario)
    check_nobody_gave_up(result)
    if not IS_DEBIAN_12:
        check_decoding(result.outcome.pcap)
    if requester == "rxe":
        assert result.ours["rx_flush_requests"] == len(SCENARIOS) * ROUNDS * 4
        check_counters_agree(result, 0)
        check_wire(result)


def flushes_with_psn(pcap, psn):
    frames = read_frames(pcap)
    return [frames[int(row["frame.number"])] for row in tshark(
        pcap, f"infiniband.bth.opcode == {FLUSH} && infiniband.bth.psn == {psn}", "frame.number")]


def run_with_loss(run, requester, loser, opcode):
    loss = first_packet(loser, opcode)
    result = run(Plan(("flush-global",), requester, requester, requester, lossy=True), loss)
    assert result.outcome.lost == dict.fromkeys(loss, 1)
    check_nobody_gave_up(result)


@pytest.mark.full
@pytest.mark.parametrize("requester, opcode", [("uroce", FLUSH), ("rxe", READ_RESPONSE_ONLY)],
                         ids=["request", "response"])
def test_a_flush_survives_the_loss_of_uroces_packet(run, requester, opcode):
    run_with_loss(run, requester, "uroce", opcode)


@pytest.mark.full
def test_rxe_answers_a_repeated_flush(run, tmp_path):
    try:
        run_with_loss(run, "uroce", "rxe", READ_RESPONSE_ONLY)
    except AssertionError:
        pcap = tmp_path / PCAP
        psns = [row["infiniband.bth.psn"] for row in tshark(
            pcap, f"infiniband.bth.opcode == {READ_RESPONSE_ONLY}", "infiniband.bth.psn")]
        tries = flushes_with_psn(pcap, psns[0])
        assert psns.count(psns[0]) == 1 < sum(frame[-4:] == rxe_icrc(frame) for frame in tries)
        pytest.xfail("rxe answers a flush only once")


@pytest.mark.full
def test_rxe_repeats_a_lost_flush(run, tmp_path):
    try:
        run_with_loss(run, "rxe", "rxe", FLUSH)
    except AssertionError:
        pcap = tmp_path / PCAP
        nak = tshark(pcap, f"infiniband.aeth.syndrome == {REMOTE_ACCESS_NAK}",
                     "infiniband.bth.psn")[0]
        assert flushes_with_psn(pcap, nak["infiniband.bth.psn"])[-1][RETH_ADDRESS] == bytes(8)
        pytest.xfail("rxe repeats a flush with the address 0, which uroce refuses")
