# SPDX-License-Identifier: BSD-3-Clause
"""uroce on DPDK's PCI drivers, with emulated NICs."""
import itertools
import json
import os
import re
import subprocess

import pytest

from harness import eventually
from harness.manual import manual_examples
from harness.release import IS_ARM64
from harness.tools import terminate

from .nics import NICS, PEERS, RUN_TIMEOUT, booted_nic_guest

OPS = ("read", "write", "send")
# The emulator may be off its CPU for long, and a timeout would only repeat its work.
FLOW = "size 24K qps 4 count 12 verify 1 timeout 19"
# Between them, these have each value of the matrix.
SAMPLE = [(2, 4200, 0, 4), (1, 1500, 7, 6), (2, 9000, 7, 4)]


@pytest.fixture(scope="module")
def nic_guest():
    if IS_ARM64:
        pytest.skip("the NIC guest needs an x86-64 host")
    if os.geteuid() != 0:
        pytest.skip("the NIC guest needs root, for its taps and its namespace")
    with booted_nic_guest() as guest:
        yield guest


def addr_options(nics):
    return " ".join(f"--addr 192.0.2.{10 + port}/24,2001:db8::{10 + port}/64"
                    for port in range(len(nics)))


def assert_flows_are_done(nics, flows, count):
    assert len(flows) == count
    for flow in flows.values():
        nic = nics[int(flow["device"].removeprefix("uroce"))]
        assert (flow["state"], flow["verify_errors"]) == ("done", 0), (nic.name, flow)


def run_flows(guest, nics, lcores, options, version=4):
    """Runs each operation on each NIC, and returns their descriptions and their counters."""
    commands = []
    for port in range(len(nics)):
        commands += [f"flow add uroce{port} to {PEERS[version]} op {op} {FLOW}" for op in OPS]
    commands += ["start", "wait", "show flows", "show port info all", "show stats all"]
    *_, flows, infos, stats = guest.replies(
        guest.uroce(nics, lcores, f"{addr_options(nics)} {options}", commands))
    assert_flows_are_done(nics, flows["items"], len(OPS) * len(nics))
    for nic, counters in zip(nics, stats.values()):
        damaged = {name: counters[name] for name in ("drop_malformed", "drop_bad_icrc", "send_err")}
        assert not any(damaged.values()), (nic.name, damaged)
    return list(infos.values())


@pytest.mark.parametrize("lcores,mtu,vlan,version", [
    pytest.param(*cell, marks=[] if cell in SAMPLE else [pytest.mark.full],
                 id="lcores{}-mtu{}-vlan{}-ipv{}".format(*cell))
    for cell in itertools.product((2, 1), (4200, 1500, 9000), (0, 7), (4, 6))])
def test_every_nic_carries_verified_flows(nic_guest, lcores, mtu, vlan, version):
    options = ["--mtu", mtu, *(["--vlan", vlan] if vlan else [])]
    with nic_guest.peer("--listen", *options):
        infos = run_flows(nic_guest, NICS, lcores, " ".join(map(str, options)), version)
    for nic, info in zip(NICS, infos):
        queues = min(lcores, nic.queues)
        assert (info["bus_address"], info["driver"], info["mtu"], info["rxq"], info["txq"]) == \
            (nic.address, nic.driver, mtu, queues, queues)
    assert ("udp" in infos[1]["rss"], infos[0]["rss"]) == (lcores == 2, "none")


@pytest.mark.full
def test_small_mbufs_rings_and_bursts_carry_jumbo_frames(nic_guest):
    # QEMU's vmxnet3 chains only as many buffers as its driver allows, and DPDK's says nothing.
    nics = [nic for nic in NICS if nic.name != "vmxnet3"]
    with nic_guest.peer("--listen", "--mtu", 4200):
        infos = run_flows(nic_guest, nics, 2, "--mtu 4200 --mbuf-size 2176 --burst 3 --txd 512")
    assert {(info["mbuf_size"], info["rx_offloads"]) for info in infos} == {(2176, "scatter")}


@pytest.mark.full
@pytest.mark.parametrize("nic", NICS, ids=lambda nic: nic.name)
def test_a_nic_takes_another_mac(nic_guest, nic):
    with nic_guest.peer("--listen") as peer:
        run_flows(nic_guest, [nic], 1, "--mac 02:11:22:33:44:55")
        [neighbour] = peer.items("/rdma/neighbour/list", "uroce0").values()
    assert neighbour["mac"] == "02:11:22:33:44:55"


@pytest.mark.full
@pytest.mark.parametrize("option", ["--rxq 3", "--mtu 16000", "--pfc 3", "--rxq 1 --txq 2"])
def test_what_a_nic_can_not_do_is_refused_by_name(nic_guest, option):
    script = nic_guest.uroce(NICS[:1], 2, f"--addr 192.0.2.1/24 {option}", [])
    result = subprocess.run(nic_guest.command(script), capture_output=True, text=True,
                            timeout=RUN_TIMEOUT)
    [refusal] = [line for line in result.stderr.splitlines() if line.startswith("uroce: ")]
    assert result.returncode == 1 and option.split()[-2] in refusal


@pytest.mark.full
@pytest.mark.parametrize("nic", NICS, ids=lambda nic: nic.name)
def test_a_pulled_cable_loses_no_qp(nic_guest, nic, tmp_path):
    script = nic_guest.uroce([nic], 1, "--addr 192.0.2.1/24", [
        f"flow add uroce0 to {PEERS[4]} op write size 8K qps 2 seconds 8 verify 1 timeout 18",
        "start", "wait", "show flows"])
    log = tmp_path / "log"
    with nic_guest.peer("--listen") as peer, log.open("w") as errors:
        uroce = subprocess.Popen(nic_guest.command(script), stdout=subprocess.PIPE, stderr=errors)
        try:
            eventually(lambda: peer.stats()["rx_write_requests"], "the flow", RUN_TIMEOUT)
            for state, word in (("off", "down"), ("on", "up")):
                nic_guest.set_link(nic, state)
                eventually(lambda: f"the link is {word}" in log.read_text(), f"the link {word}")
            output, _ = uroce.communicate(timeout=RUN_TIMEOUT)
        finally:
            terminate(uroce)
    assert_flows_are_done([nic], json.loads(output.splitlines()[-1])["items"], 1)


def test_the_manuals_commands_run_as_written(nic_guest):
    [client] = [line for block in manual_examples("nic.md", "sh", "on-a-virtual-port")
                for line in block.splitlines() if line.endswith(" -i")]
    typed = manual_examples("nic.md", "console")[0].replace("uroce> ", "")
    (nic_guest.shared / "typed").write_text(typed)
    with nic_guest.peer("--listen", "--mtu", 4200):
        output = nic_guest.run(f"{client} <{nic_guest.shared}/typed 2>&1")
    assert re.search(r"write +64K +done", output) and "rx_good_packets" in output, output
    assert "error:" not in output


def test_the_manuals_server_takes_flows_and_dumpcap_sees_them(nic_guest):
    [server] = [line for block in manual_examples("nic.md", "sh", "on-a-virtual-port")
                for line in block.splitlines() if "--listen" in line]
    [dumpcap] = manual_examples("nic.md", "sh", "beside-the-nic")
    script = (f"{server} 2>log & until grep -qs ready log; do sleep 0.2; done\n"
              f"{dumpcap.strip()} >&2\n"
              "kill $! && wait $! && base64 /tmp/roce.pcapng")
    guest = subprocess.Popen(nic_guest.command(script), stdout=subprocess.PIPE)
    try:
        with nic_guest.peer_at("192.0.2.1/24", "--mtu", 4200) as peer:
            def flow_is_done():
                flow = peer.run_flow(PEERS[4], "write", size="8K", count=10, verify=1)
                return flow["state"] == "done"

            eventually(flow_is_done, "the server to take a flow", RUN_TIMEOUT)
            peer.start_flow(PEERS[4], "write", rate=100, timeout=19)
            capture, _ = guest.communicate(timeout=RUN_TIMEOUT)
    finally:
        terminate(guest)
    assert guest.returncode == 0
    decoded = subprocess.check_output("base64 -d | tshark -r - -Y infiniband", shell=True,
                                      input=capture, stderr=subprocess.DEVNULL).decode()
    assert "RDMA Write" in decoded and "Acknowledge" in decoded
