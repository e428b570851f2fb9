# SPDX-License-Identifier: BSD-3-Clause
"""Verbs programs on the port of a `uroce --share`."""
import os
import re
import signal
import subprocess

import pytest

from harness import UROCE_RUN, UROCE_STAT, Uroce, af_packet, eventually, memif
from harness.sharing import PREFIX, SharedHost
from harness.tools import TOOLS, run_client_server

NEAR, FAR = "192.0.2.1", "192.0.2.2"
NEAR6, FAR6 = "2001:db8::1", "2001:db8::2"
PORTS = range(7100, 7108)


def share(host, interface, *options, addrs=None, **settings):
    addrs = addrs or {NEAR: f"{NEAR}/24,{NEAR6}/64", FAR: f"{FAR}/24,{FAR6}/64"}[host.address]
    return host.share("--addr", addrs, "--mtu", 4200, *options, vdevs=[af_packet(interface)],
                      **settings)


@pytest.fixture
def idle_hosts(namespace):
    """Two hosts at the ends of a veth pair, whose applications have not started."""
    namespace.veth("near", "far", mtu=4200)
    with SharedHost(namespace.enter, NEAR) as near, SharedHost(namespace.enter, FAR) as far:
        yield near, far


@pytest.fixture
def hosts(idle_hosts):
    near, far = idle_hosts
    share(near, "near")
    share(far, "far", lcores=2)
    return near, far


def launcher(host):
    return [*host.enter, "env", f"UROCE_RUNTIME_DIR={host.directory}", UROCE_RUN, *host.options]


def rping_server(host, port, *options, address="0.0.0.0"):
    server = host.start("stdbuf", "-oL", "rping", "-s", "-d", "-a", address, "-p", port, *options)
    server.await_output("rdma_listen")
    return server


def rping_client(host, address, port, *options):
    return host.start("rping", "-c", "-a", address, "-p", port, "-V", *options)


def received_by(host, program):
    return sum(qp["rcvd_pkts"] for qp in host.uroce.qps().values() if qp["pid"] == program.pid)


def await_more(host, program):
    before = received_by(host, program)
    eventually(lambda: received_by(host, program) > before + 100, "the program to go on")


def endless_pair(near, far, port):
    server = rping_server(far, port)
    client = rping_client(near, FAR, port)
    await_more(near, client)
    return server, client


def test_eight_programs_talk_to_eight_and_each_frame_is_counted_once(hosts):
    near, far = hosts
    servers = [rping_server(far, port, "-C", 50, "-S", 9000, "-V") for port in PORTS]
    clients = [rping_client(near, FAR, port, "-C", 50, "-S", 9000) for port in PORTS]
    for program in clients + servers:
        program.wait()
    at_near, at_far = near.uroce.stats(), far.uroce.stats()
    assert (at_near["rx_read_requests"], at_near["rx_write_requests"]) == (400, 400)
    for sender, receiver in (at_near, at_far), (at_far, at_near):
        dropped = sum(value for name, value in receiver.items() if name.startswith("drop_"))
        dropped += receiver["port_missed_pkts"]
        assert sender["sent_pkts"] + sender["sent_other_pkts"] - sender["send_err"] == \
            receiver["rcvd_pkts"] + receiver["rcvd_other_pkts"] + dropped


@pytest.mark.parametrize("tool", [
    pytest.param(name, marks=[] if name in ("ud_pingpong", "rc_pingpong", "write_lat", "read_bw-R")
                 else [pytest.mark.full]) for name in TOOLS])
def test_debians_programs_pass(hosts, tool):
    near, far = hosts
    run_client_server(TOOLS[tool], launcher(far), launcher(near),
                      FAR if TOOLS[tool].uses_cm else "127.0.0.1")
    assert far.uroce.stats()["rcvd_pkts"] >= 10


def test_ipv6_in_a_vlan_works_and_the_application_lists_the_neighbour(idle_hosts):
    near, far = idle_hosts
    share(near, "near", "--vlan", 9, "--priority", 3)
    share(far, "far", "--vlan", 9)
    server = rping_server(far, 7100, "-C", 5, address="::")
    rping_client(near, FAR6, 7100, "-C", 5).wait()
    server.wait()
    [neighbour] = near.uroce.items("/rdma/neighbour/list", "uroce0").values()
    assert neighbour["addr"] == FAR6
    assert neighbour["mac"] == far.uroce.ask("/rdma/info", "uroce0")["mac"]


def test_two_programs_of_one_host_need_not_the_port(hosts):
    near, far = hosts
    server = rping_server(near, 7100, "-C", 5)
    rping_client(near, NEAR, 7100, "-C", 5).wait()
    server.wait()
    assert far.uroce.stats()["rcvd_pkts"] == 0 < near.uroce.stats()["rcvd_pkts"]


def test_a_request_for_a_port_without_a_listener_is_rejected(hosts):
    near, _ = hosts
    assert "RDMA_CM_EVENT_REJECTED" in rping_client(near, FAR, 7100, "-C", 1).wait(255)


def test_multicast_reaches_each_member_on_both_hosts(hosts):
    near, far = hosts
    members = [host.start("stdbuf", "-oL", "mckey", "-m", "239.1.2.3", "-b", host.address, "-C", 5)
               for host in (far, far, near)]
    for member in members:
        member.await_output("joined dgid")
    near.run("mckey", "-m", "239.1.2.3", "-b", NEAR, "-C", 5, "-s")
    for member in members:
        assert "test complete" in member.wait()
    assert far.uroce.stats()["rcvd_pkts"] == 5


def test_flows_run_beside_the_programs(idle_hosts):
    near, far = idle_hosts
    share(near, "near", lcores=2)
    share(far, "far", "--listen", lcores=2)
    _, client = endless_pair(near, far, 7100)
    report = near.uroce.run_flow(FAR, "read", size="20K", count=200, qps=3, verify=1, timeout=18)
    assert (report["state"], report["verify_errors"]) == ("done", 0), report
    # The queries, and the flow that comes back, must find the first lcore too.
    report = near.uroce.run_flow(FAR, "send", type="ud", count=20, qps=4, both=1)
    assert (report["state"], report["messages"]) == ("done", 40), report
    await_more(near, client)


def test_the_applications_telemetry_covers_the_programs(hosts, tmp_path):
    near, far = hosts
    _, client = endless_pair(near, far, 7100)
    [qpn] = near.uroce.qps()
    assert near.uroce.ask("/rdma/qp/info", "uroce0", qpn=qpn)["state"] == "RTS"
    info = far.uroce.ask("/rdma/info", "uroce0")
    assert (info["processes"], info["forwarders"], info["driver"]) == (1, 2, "net_af_packet")
    assert "xstats" in info["groups"]
    shown = subprocess.check_output([UROCE_STAT, "show"], text=True, env={
        **near.environment, "RUNTIME_DIRECTORY": str(near.uroce.directory)})
    assert len(re.findall(r"(?m)^link ", shown)) == 1, shown

    near.uroce.ask("/rdma/capture", "uroce0", file=tmp_path / "port.pcap")
    near.uroce.ask("/rdma/impair", "uroce0", loss=5, delay_us=100, qpn=qpn)
    eventually(lambda: near.uroce.stats()["impair_lost"], "the program's frames to be lost")
    await_more(near, client)
    assert near.uroce.ask("/rdma/capture", "uroce0", "off")["frames"] > 100


def test_a_shared_ports_faults_reach_each_frame_of_its_programs_once(hosts):
    near, far = hosts
    far.uroce.ask("/rdma/bottleneck", "uroce0", rate=10, ecn_min=0, ecn_max=0)
    near.uroce.ask("/rdma/impair", "uroce0", dup=100, op="cm_req")
    near.uroce.ask("/rdma/cc", "uroce0", enable=0)
    server = rping_server(far, 7100, "-S", 20000, "-C", 1)
    rping_client(near, FAR, 7100, "-S", 20000, "-C", 1).wait()
    server.wait()
    sender, receiver = near.uroce.stats(), far.uroce.stats()
    assert sender["impair_duplicated"] == 1
    assert receiver["bottleneck_marked"] > 0 == sender["rp_cnp_handled"] < sender["rp_cnp_ignored"]


@pytest.mark.parametrize("how", [signal.SIGSTOP, signal.SIGKILL], ids=["stopped", "killed"])
def test_a_program_that_stops_holds_up_no_other(hosts, how):
    near, far = hosts
    _, client = endless_pair(near, far, 7100)
    # Nothing paces UD, so this fills the stream to the receiver that stops.
    flood = ("ib_send_bw", "-c", "UD", "-s", 4096, "-x", 1, "-F", "-D", 600, "-p", 18600)
    victim = far.serve(*flood, port=18600)
    near.start(*flood, "127.0.0.1")
    eventually(lambda: far.uroce.stats()["rdma_recvs"] > 5000, "the flood")
    os.kill(victim.pid, how)
    counter = "port_missed_pkts" if how == signal.SIGSTOP else "drop_unknown_qp"
    before = far.uroce.stats()[counter]
    eventually(lambda: far.uroce.stats()[counter] > before + 3000, "its frames to be dropped")
    await_more(near, client)
    server = rping_server(far, 7101, "-C", 5)
    rping_client(near, FAR, 7101, "-C", 5).wait()
    server.wait()


def watch_events(host):
    watcher = host.start("stdbuf", "-oL", "ibv_asyncwatch")
    watcher.await_output("async event FD")
    eventually(lambda: host.uroce.ask("/rdma/info", "uroce0")["processes"], "the program to join")
    return watcher


@pytest.mark.parametrize("end", [Uroce.stop, Uroce.kill], ids=["stopped", "killed"])
def test_a_restart_of_the_application_is_two_events_and_qps_go_on(hosts, end):
    near, far = hosts
    watcher = watch_events(near)
    # With this timeout, the retries last for half a minute.
    stream = ("ib_write_bw", "-x", 1, "-F", "-D", 600, "-u", 20, "-t", 4, "-p", 18600)
    far.serve(*stream, port=18600)
    client = near.start(*stream, "127.0.0.1")
    await_more(near, client)
    end(near.uroce)
    watcher.await_output("IBV_EVENT_PORT_ERR")
    assert "is not running" in near.start("true").wait(125)
    assert "programs from before the restart go on" in share(near, "near").log
    watcher.await_output("IBV_EVENT_PORT_ACTIVE")
    await_more(near, client)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "stopped"])
def test_without_the_application_a_qp_fails(hosts, how):
    near, far = hosts
    stream = ("ib_write_bw", "-x", 1, "-F", "-D", 600, "-u", 16, "-p", 18600)
    far.serve(*stream, port=18600)
    client = near.start("--log-level", "warning", *stream, "127.0.0.1")
    await_more(near, client)
    near.uroce.process.send_signal(how)
    try:
        client.await_output("gave up after 7 retries")
    finally:
        near.uroce.kill()
    assert ("this end's link was down" in client.output) == (how == signal.SIGKILL)


def test_a_new_mac_gives_way_to_the_programs_and_new_addresses_do_not(namespace, tmp_path_factory):
    port = {"vdevs": [memif(tmp_path_factory.mktemp("m") / "s", "server")]}
    with SharedHost(namespace.enter, NEAR) as host:
        mac = host.share("--addr", f"{NEAR}/24", **port).ask("/rdma/info", "uroce0")["mac"]
        watch_events(host)
        host.uroce.stop()
        info = host.share("--addr", f"{NEAR}/24", **port).ask("/rdma/info", "uroce0")
        assert (info["mac"], info["processes"]) == (mac, 1)
        host.uroce.stop()
        assert "must restart too" in host.share("--addr", f"{FAR}/24", **port).log
        info = host.uroce.ask("/rdma/info", "uroce0")
        assert info["mac"] != mac and info["processes"] == 0
        assert f"::ffff:{FAR}" in host.run("ibv_devinfo", "-v")


def test_a_restart_forgets_set_link_and_a_chosen_mac(namespace):
    with SharedHost(namespace.enter, NEAR) as host:
        host.share("--pair")
        watch_events(host)
        host.uroce.ask("/rdma/link", "uroce0", state="down")
        host.uroce.stop()
        assert host.share("--pair").ask("/rdma/link", "uroce0")["state"] == "up"
        host.uroce.stop()
        port, mac = {"vdevs": ["net_null0,no-rx=1"]}, "02:11:22:33:44:55"
        host.share("--addr", f"{NEAR}/24", "--mac", mac, **port)
        watch_events(host)
        host.uroce.stop()
        assert host.share("--addr", f"{NEAR}/24", **port).ask("/rdma/info", "uroce0")["mac"] != mac


def test_a_pair_gives_two_devices_and_leaves_no_file(namespace):
    with SharedHost(namespace.enter, NEAR) as host:
        uroce = host.share("--pair", "--name", "mlx5_", lcores=2)
        assert re.findall(r"mlx5_\d", host.run("ibv_devices")) == ["mlx5_0", "mlx5_1"]
        server = rping_server(host, 7100, "-C", 5, address=FAR)
        rping_client(host, FAR, 7100, "-C", 5, "-I", NEAR).wait()
        server.wait()
        assert uroce.stats("mlx5_0", group="xstats")["tx_good_packets"] > 20
        uroce.stop()
        assert not list(host.directory.glob("share*"))


@pytest.mark.parametrize("options, words", [
    (["--via", PREFIX, "--name", "a,a"], "--name has 'a' twice"),
    (["--via", "nobody"], "no uroce --share has the file prefix 'nobody'"),
    (["--via", "../x"], "no uroce --share has"),
    (["--via", PREFIX, "--net"], "only one of"),
    (["--via", PREFIX, "--mtu", "1500"], "give them to uroce --share"),
    (["--via", PREFIX, "--name", "a,b,c"], "shares only 2")])
def test_a_wrong_use_is_refused(namespace, options, words):
    with SharedHost(namespace.enter, NEAR) as host:
        host.share("--pair")
        host.options = options
        assert words in host.start("true").wait(125)


def test_a_prefix_is_shared_only_once(namespace):
    with SharedHost(namespace.enter, NEAR) as host:
        first = host.share("--pair")
        with pytest.raises(AssertionError, match="another uroce shares under this --file-prefix"):
            host.share("--pair")
        assert first.ask("/rdma/info", "uroce0")["forwarders"] == 1
        assert "uroce1" in host.run("ibv_devices")
