# SPDX-License-Identifier: BSD-3-Clause
"""The telemetry commands: their replies, their pages and their errors."""

import json
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import CommandError, sanitizers

from .monitors import debian_program
from .support import FAR, NEAR, assert_done

RXE = """sent_pkts rcvd_pkts duplicate_request out_of_seq_request rcvd_rnr_err send_rnr_err
    rcvd_seq_err ack_deferred retry_exceeded_err retry_rnr_exceeded_err completer_retry_err send_err
    link_downed rdma_sends rdma_recvs sent_bytes rcvd_bytes"""
MLX5 = """rx_write_requests rx_read_requests rx_atomic_requests out_of_buffer out_of_sequence
    local_ack_timeout_err implied_nak_seq_err req_cqe_error req_cqe_flush_error
    req_remote_access_errors req_remote_invalid_request resp_cqe_error resp_cqe_flush_error
    resp_local_length_error resp_remote_access_errors packet_seq_err rnr_nak_retry_err
    rx_icrc_encapsulated"""
OURS = """retransmitted_pkts rcvd_other_pkts sent_other_pkts port_missed_pkts port_no_mbuf
    drop_bad_icrc drop_malformed drop_not_ours drop_bad_pkey drop_bad_qkey drop_unknown_qp
    drop_qp_state drop_wrong_peer"""
QP_FIELDS = """type state pid lcore peer peer_qpn sent_pkts rcvd_pkts sent_bytes rcvd_bytes
    retransmitted_pkts local_ack_timeout_err rcvd_seq_err rcvd_rnr_err send_rnr_err
    stalled_rnr_ns"""
ADD = f"/rdma/flow/add,uroce0,to={FAR},op=write"

# Each request, and a word that its error must have.
BAD_REQUESTS = {
    "/rdma/info": "device",
    "/rdma/info,uroce7": "uroce7",
    "/rdma/info,uroce0,colour=red": "colour",
    "/rdma/stats": "device",
    "/rdma/stats,uroce0,group=nope": "nope",
    "/rdma/stats,uroce0,name=nope": "nope",
    "/rdma/stats,uroce0,lcore=99": "lcore",
    "/rdma/stats,uroce0,lcore=-1": "lcore",
    "/rdma/stats/desc,uroce0,group=nope": "nope",
    "/rdma/qp/list,uroce0,from=junk": "from",
    "/rdma/qp/info,uroce0": "qpn",
    "/rdma/qp/info,uroce0,qpn=9999": "9999",
    "/rdma/qp/info,uroce0,qpn=0x1000000": "qpn",
    "/rdma/flow/start": "id",
    "/rdma/flow/stop": "id",
    "/rdma/flow/del": "id",
    "/rdma/flow/del,0": "0",
    "/rdma/flow/del,junk": "junk",
    "/rdma/flow/start,9999": "9999",
    "/rdma/flow/add": "device",
    "/rdma/flow/add,uroce0,op=write": "to",
    f"/rdma/flow/add,uroce0,to={FAR}": "op",
    f"/rdma/flow/add,uroce0,to={FAR},op=teleport": "teleport",
    **{f"/rdma/flow/add,uroce0,op=write,to={to}": to
       for to in ("192.0.2", "192.0.2.256", "somewhere", "0.0.0.0", "224.0.0.1")},
    f"{ADD},count=1,seconds=1": "seconds",
    f"/rdma/flow/add,uroce0,to={FAR},op=read,depth=4096": "depth",
    **{f"{ADD},{bad}": bad.partition("=")[0] for bad in """
        colour=red size size= size=-1 size=12Q size=1.5.2 size=3G size=99999999999999999999
        size=17179869185G count=junk count=-5 seconds=-1 seconds=nan qps=0 qps=1000000 depth=0
        depth=1000000 lcore=99 rate=fast timeout=32 retry=8 rnr_retry=8 dscp=64 fault=gremlins
        mtu=1000 mtu=8192 verify=2""".split()},
}


def test_dpdk_telemetry_py_reads_the_counters(pair):
    assert_done(pair.run_flow(FAR, "write", count=1000), 1000)
    writes = pair.stats("uroce1")["rx_write_requests"]
    output = subprocess.run(
        ["/usr/bin/python3", debian_program("dpdk-telemetry.py"), "-f", pair.prefix],
        input="/\n/rdma/list\n/rdma/stats,uroce1\n/help,/rdma/stats\n", capture_output=True,
        check=True, text=True, env=pair.environment, timeout=30).stdout
    commands, devices, stats, help_text = map(json.loads, output.splitlines())
    assert {"/rdma/info", "/rdma/qp/list", "/rdma/flow/add"} <= set(commands["/"])
    assert devices == {"/rdma/list": ["uroce0", "uroce1"]}
    assert stats["/rdma/stats"]["rx_write_requests"] == writes >= 1000
    assert help_text["/help"]["/rdma/stats"]


def test_info_describes_the_device(pair):
    near, far = (pair.ask("/rdma/info", device) for device in ("uroce0", "uroce1"))
    assert near.keys() >= {"state", "addrs", "mac", "mtu", "driver", "speed", "numa_node",
                           "lcores", "groups", "started"}
    assert (near["addrs"], far["addrs"]) == ([f"{NEAR}/24"], [f"{FAR}/24"])
    assert (near["state"], near["mtu"], near["lcores"]) == ("up", 4200, [0, 1])
    assert "hw_counters" in near["groups"]
    assert len({near["mac"], far["mac"], "00:00:00:00:00:00"}) == 3
    assert abs(time.time() - near["started"] / 1000) < 600


def test_every_counter_has_a_value_and_a_description(pair):
    values, descriptions = pair.stats(), pair.items("/rdma/stats/desc", "uroce0")
    assert values.keys() >= set(f"{RXE} {MLX5} {OURS}".split())
    assert values.keys() == {name for name, entry in descriptions.items() if entry["enabled"]}
    assert sorted(entry["index"] for entry in descriptions.values()) == [*range(len(descriptions))]
    for entry in descriptions.values():
        assert entry["unit"] and entry["help"]
        assert entry["kind"] in ("counter", "gauge") and entry["optional"] in (0, 1)


def test_one_counter_is_read_by_name(pair):
    assert pair.stats(name="link_downed", group="hw_counters") == {"link_downed": 0}


def test_qp_info_extends_the_list(pair):
    assert_done(pair.wait_flow(pair.start_flow(FAR, "write", count=10)), 10)
    [(qpn, listed)] = pair.qps().items()
    assert listed.keys() >= set(QP_FIELDS.split())
    assert (listed["state"].upper(), listed["pid"]) == ("RTS", pair.process.pid)
    info = pair.ask("/rdma/qp/info", "uroce0", qpn=hex(qpn))
    assert info.items() > listed.items() and "reason" in info


def test_thousands_of_qps_are_listed_each_once(pair):
    assert_done(pair.wait_flow(pair.start_flow(FAR, "write", qps=3000, count=3000)), 3000)
    near, far = pair.qps("uroce0"), pair.qps("uroce1")
    assert len(near) == 3000
    assert {qp["peer_qpn"] for qp in near.values()} == far.keys()
    assert all(qp.keys() >= set(QP_FIELDS.split()) for qp in near.values())


def test_hundreds_of_flows_are_listed_each_once(pair):
    added = [pair.add_flow(FAR, "write") for _ in range(300)]
    assert sorted(map(int, pair.items("/rdma/flow/list"))) == added


@pytest.mark.threads
def test_concurrent_clients_keep_their_own_parameters(pair):
    def ask_repeatedly(client, name):
        return all(client.ask("/rdma/stats", "uroce0", name=name).keys() == {name}
                   for _ in range(5000 // sanitizers.slowdown()))

    clients = [pair.connect() for _ in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(ask_repeatedly, clients, RXE.split()))
    for client in clients:
        client.close()


@pytest.mark.parametrize("request_text", BAD_REQUESTS)
def test_a_bad_request_names_its_cause_and_changes_nothing(pair, request_text):
    flow = pair.add_flow(FAR, "write")
    pair.wait_flow(flow, "ready")
    with pytest.raises(CommandError) as error:
        pair.ask(request_text)
    assert BAD_REQUESTS[request_text] in str(error.value).lower()
    assert "\n" not in str(error.value)
    assert [report["state"] for report in pair.items("/rdma/flow/list").values()] == ["ready"]


@pytest.mark.parametrize("name", ["café".encode(), b"\xff\xfe", b'"\\', b"\x1b[2J\x01", b"%s%n",
                                  b"x" * 900, "é".encode() * 300], ids=range(7))
def test_any_text_in_an_error_leaves_the_reply_valid(pair, name):
    assert pair.telemetry.request(b"/rdma/info," + name).keys() == {"error"}
