# SPDX-License-Identifier: BSD-3-Clause
"""Impairments, bottlenecks and DCQCN's parameters on the devices that processes share."""

import json
import signal
import time

import pytest

from harness import eventually

from .app import VerbsApp
from .test_net_devices import A, B, C, ping, serve, stats_of
from .test_stats import ask

PORT = 18515
WRITES = ["ib_write_bw", "-F", "-s", 65536, "-n", 40]
WRITTEN_BITS = 40 * 65536 * 8


def tell(device, host, request):
    return json.loads(device.stat("-f", host, "-j", "cmd", request))


def assert_counted_once(stats):
    assert stats["sent_pkts"] == sum(value for name, value in stats.items() if name.startswith(
        ("rcvd_pkts", "drop_", "port_missed_pkts")))


def test_settings_made_while_no_process_runs_hold_for_later_ones(device):
    VerbsApp(device).kill()
    ask(device, "impair", "dup=100,op=write_only,nth=3")
    ask(device, "bottleneck", "rate=1000")
    ask(device, "cc", "rp_ai_rate=7")
    assert ask(device, "info")["impaired"] == 1
    apps = VerbsApp(device), VerbsApp(device)
    for written in range(1, 7):
        apps[written % 2].do("write()")
        assert device.stats()["impair_duplicated"] == (written >= 3)
    assert (ask(device, "bottleneck")["rate"], ask(device, "cc")["rp_ai_rate"]) == (1000, 7)


def test_a_stopped_process_applies_a_change_before_its_next_frame(device):
    app = VerbsApp(device)
    app.stop()
    ask(device, "impair", "dup=100,op=write_only")
    app.program.process.send_signal(signal.SIGCONT)
    app.do("write()")
    assert device.stats()["impair_duplicated"] == 1


def test_the_processes_of_one_run_count_together_and_leave_no_impairment(device):
    one = "ibv_rc_pingpong -g 0 -s 8 -n 10"
    both = f"{one} & until {one} 127.0.0.1; do sleep 0.05; done; wait"
    for runs in 1, 2:
        device.run("--impair=dup=100,op=send_only,nth=20", "sh", "-c", both)
        assert device.stats()["impair_duplicated"] == runs
    assert ask(device, "info")["impaired"] == 0


def test_impairing_towards_one_host_parts_it_from_that_host_alone(device):
    serve(device, A)
    tell(device, A, f"/rdma/impair,uroce0,loss=100,to={B}")
    parted = device.start(f"--net={B}", "rping", "-c", "-V", "-C", 10, "-a", A)
    eventually(lambda: stats_of(device, A)["impair_lost"], "a reply to be lost")
    ping(device, C, A)
    assert stats_of(device, B)["rcvd_pkts"] == 0
    tell(device, A, "/rdma/impair,uroce0,off")
    parted.wait()


@pytest.mark.parametrize("tool", ["ib_write_bw", "ib_read_bw"])
def test_local_requests_go_through_the_queue_and_survive_its_drops(device, tool):
    # One message overflows this queue, however slowly its sender runs.
    server = device.serve("--bottleneck=rate=100,queue=60K", tool, *WRITES[1:], port=PORT)
    began = time.monotonic()
    device.run(tool, *WRITES[1:], device.address)
    assert time.monotonic() - began > WRITTEN_BITS / 100e6
    server.wait()
    stats = device.stats()
    assert stats["drop_bottleneck"] > 0 == device.stats("poll")["direct_pkts"]
    assert_counted_once(stats)
    assert stats["bottleneck_marked"] > 0


def test_frames_that_wait_for_a_killed_process_count_as_missed(device):
    server = device.serve("--bottleneck=rate=1", *WRITES, port=PORT)
    client = device.start(*WRITES, device.address)
    eventually(lambda: device.stats()["bottleneck_queue_bytes"] > 500000, "a long queue")
    for program in server, client:
        program.process.kill()
        program.process.wait()
    eventually(lambda: device.stats()["port_missed_pkts"] > 100, "the frames to be counted")
    assert_counted_once(device.stats())


def test_a_virtual_hosts_bottleneck_slows_its_peer(device):
    server = device.serve(f"--net={A}", "--bottleneck=rate=100", *WRITES, port=PORT)
    began = time.monotonic()
    device.run(f"--net={B}", *WRITES, device.address)
    assert time.monotonic() - began > WRITTEN_BITS / 100e6
    server.wait()
    assert stats_of(device, A)["bottleneck_marked"] > 0 < stats_of(device, B)["rp_cnp_handled"]


def test_the_options_bottleneck_ends_with_its_last_process(device):
    plain = VerbsApp(device)
    ask(device, "bottleneck", "rate=5000")
    owners = [VerbsApp(device, "--bottleneck=rate=10") for _ in range(2)]
    for owner in owners:
        assert ask(device, "bottleneck")["rate"] == 10
        owner.kill()
    assert ask(device, "bottleneck")["rate"] == 5000
    ask(device, "bottleneck", "off")
    plain.do("write()")
    assert device.stats("poll")["direct_pkts"] == 1


@pytest.mark.parametrize("host", ["local", A])
def test_a_fault_can_be_set_before_the_first_program(device, host):
    tell(device, host, "/rdma/impair,uroce0,dup=100,op=write_only")
    VerbsApp(device, *([f"--net={A}"] if host == A else [])).do("write()")
    assert stats_of(device, host)["impair_duplicated"] == 1
