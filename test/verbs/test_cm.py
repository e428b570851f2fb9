# SPDX-License-Identifier: BSD-3-Clause
"""librdmacm's calls: each topic of cm/, under uroce-run."""

import json

import pytest

from harness import BUILD, LocalDevice, Namespace

CM_TEST = BUILD / "test" / "verbs" / "cm" / "cm-test"


@pytest.mark.parametrize("topic", ["addresses", "connections", "services"])
def test_a_topic_passes(device, topic):
    device.run(CM_TEST, topic)


@pytest.mark.unsanitized("the program has its own pthread_mutex_lock")
def test_threads_may_bind_while_the_first_call_sets_librdmacm_up(device):
    device.run(CM_TEST.with_name("cm-first-call"))


def test_limits_are_reached_and_refusals_are_counted(device, full):
    device.start(CM_TEST, "limits", *([] if full else ["backlog"])).wait(timeout=300)
    assert device.stats()["limit_refusals"] > 0


def test_processes_that_come_and_go_leave_no_qp_connection_or_file(device, full):
    counts = {"KILLS": "1000", "CYCLES": "100000"} if full else {}
    print(device.start(CM_TEST, "processes", **counts).wait(timeout=600 if full else 60))
    assert json.loads(device.stat("-j", "cmd", "/rdma/qp/list,uroce0"))["items"] == {}
    assert device.stats("iw_stats")["tcpCurrEstab"] == 0
    # A process slot's files serve the slot's next process, so they do not grow in number.
    assert len(list((device.directory / "uroce0").rglob("*"))) < 20


def test_connections_work_between_two_hosts(namespace):
    with Namespace(beside=namespace) as other, LocalDevice() as device:
        namespace.veth("eth0", "eth0", peer=other)
        namespace.ip("address add 192.0.2.1/24 dev eth0")
        other.ip("address add 192.0.2.2/24 dev eth0")
        device.enter = namespace.enter
        server = device.start("--iface", "eth0", CM_TEST, "hosts", "server")
        server.await_output("listening")
        device.enter = other.enter
        device.run("--iface", "eth0", CM_TEST, "hosts", "client")
        server.wait()
