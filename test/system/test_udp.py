# SPDX-License-Identifier: BSD-3-Clause
"""`uroce --net`: the application's devices over the host's UDP."""

import pytest

from harness import CommandError

from .support import assert_done, drops

NEAR, FAR = "127.0.0.2", "127.0.0.3"


@pytest.mark.parametrize("lcores", [1, 3])
@pytest.mark.parametrize("op", ["write", "read", "send"])
def test_a_flow_runs_between_two_processes(start, namespace, op, lcores):
    near, far = (start("--net", addr, "--listen", lcores=lcores, enter=namespace.enter)
                 for addr in (NEAR, FAR))
    assert_done(near.run_flow(FAR, op, size=100000, count=50, qps=4, verify=1), 50)
    assert near.ask("/rdma/info", "uroce0")["driver"] == "udp"
    assert drops(near.stats()) == drops(far.stats()) == {}


def test_each_option_makes_a_further_device(start, namespace):
    uroce = start("--net", NEAR, "--net", FAR, "--listen", enter=namespace.enter)
    assert_done(uroce.run_flow(FAR, "write", size=64, count=1000), 1000)
    assert uroce.stats("uroce1")["rx_write_requests"] == 1000


def test_a_peer_of_the_other_ip_version_has_no_route(start, namespace):
    uroce = start("--net", NEAR, enter=namespace.enter)
    with pytest.raises(CommandError, match="route"):
        uroce.add_flow("2001:db8::2", "write")


def test_a_configuration_file_can_have_several_devices(start, namespace, tmp_path):
    (tmp_path / "conf").write_text(f"net = {NEAR}\r\nNET={FAR}\nlisten = yes\n")
    uroce = start("--config", tmp_path / "conf", enter=namespace.enter)
    assert_done(uroce.run_flow(FAR, "send", count=10), 10)


@pytest.mark.parametrize("op", ["write", "read"])
def test_only_what_is_lost_is_sent_again(start, namespace, op):
    uroce = start("--net", NEAR, "--net", FAR, "--listen", enter=namespace.enter)
    sender = "uroce0" if op == "write" else "uroce1"
    uroce.ask("/rdma/impair", sender, loss=1, seed=1)
    assert_done(uroce.run_flow(FAR, op, size=65536, count=2000, verify=1), 2000)
    assert uroce.stats(sender)["impair_lost"] > 200
    assert uroce.stats(sender)["sent_pkts"] < 1.1 * 2000 * 16
