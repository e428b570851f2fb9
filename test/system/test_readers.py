# SPDX-License-Identifier: BSD-3-Clause
"""What one client does, by design or by mistake, changes nothing for the device or for others."""

import re

from .console import Console
from .support import (FAR, LONG_ACK_TIMEOUT, assert_done, assert_ends_agree, start_load,
                      wait_for_more)

JUNK = ["", " ", ",,,", "=", "junk", "junk=1", "%s%n", "\xff\x1b[2J", "x" * 900]
OUT_OF_RANGE = ["-1", str(2**64), str(2**64 + 1), "0x" + "f" * 17, f"{2**34}G", "1e99"]
# Added to 2**32, each value would name something that exists if it were cut to 32 bits.
WRAPPING = {"qpn": None, "set": 1, "ms": 10, "lcore": 0}


def device_state(uroce):
    """All that a command could change, on devices at rest."""
    state = {"flows": uroce.items("/rdma/flow/list")}
    for device in uroce.ask("/rdma/list"):
        info = uroce.ask("/rdma/info", device)
        state[device] = [
            info, uroce.stats(device),
            *(uroce.ask(path, device) for path in ("/rdma/set/mode", "/rdma/impair",
                                                   "/rdma/bottleneck", "/rdma/cc",
                                                   "/rdma/capture")),
            *(uroce.items(path, device) for path in ("/rdma/qp/list", "/rdma/set/list",
                                                     "/rdma/events", "/rdma/stats/desc")),
            *(uroce.ask("/rdma/stats/lifespan", device, group=group)["ms"]
              for group in info["groups"])]
    return state


def bad_parameters(uroce, path, qpn):
    """Yields bad parameter lists for the command `path`, with the keys from the command's help."""
    # `file` is left out, since any text is a valid file name.
    keys = set(re.findall(r"(\w+)=", uroce.ask("/help", path)[path])) - {"file"}
    for value in JUNK + OUT_OF_RANGE:
        yield value
        yield f"uroce0,{value}"
    for lead in ("uroce0", f"uroce0,qpn={qpn}", f"uroce0,to={FAR},op=write"):
        for key in keys:
            if f"{key}=" not in lead:
                yield from (f"{lead},{key}={value}" for value in ["", "junk", *OUT_OF_RANGE])
        for key, value in WRAPPING.items():
            yield f"{lead},{key}={2**32 + (qpn if value is None else value)}"
    yield str(2**32 + 1)


def test_no_command_acts_on_a_missing_or_bad_parameter(start):
    uroce = start("--pair")
    uroce.wait_flow(uroce.add_flow(FAR, "write", qps=2, timeout=LONG_ACK_TIMEOUT), "ready")
    bound, unbound = uroce.qps()
    uroce.ask("/rdma/set/bind", "uroce0", qpn=bound)
    uroce.ask("/rdma/set/mode", "uroce1", auto="type")
    uroce.ask("/rdma/stats/enable", "uroce0", "rdma_tx_bytes")
    assert_ends_agree(uroce, uroce, "uroce1")
    before = device_state(uroce)

    paths = [path for path in uroce.ask("/") if path.startswith("/rdma/")]
    assert len(paths) >= 20
    for path in paths:
        plain_reads = [uroce.telemetry.request(f"{path}{tail}".encode())
                       for tail in ("", ",uroce0")]
        assert None not in plain_reads, path
        for parameters in {*bad_parameters(uroce, path, bound),
                           *bad_parameters(uroce, path, unbound)}:
            reply = uroce.telemetry.request(f"{path},{parameters}".encode("latin-1"))
            if parameters.removeprefix("uroce0").strip(", "):
                assert list(reply) == ["error"] and reply["error"], (path, parameters, reply)
            else:
                assert "error" in reply or list(reply) in map(list, plain_reads), (path, parameters)
        assert device_state(uroce) == before, path


def test_clearing_in_the_console_changes_nothing_for_telemetry(start, tmp_path):
    console = Console(start, tmp_path / "pipe", "--json")
    uroce = console.uroce
    flow = uroce.start_flow(FAR, "write", count=100, timeout=LONG_ACK_TIMEOUT)
    assert_done(uroce.wait_flow(flow), 100)
    uroce.ask("/rdma/set/mode", "uroce1", auto="type")

    def read():
        return device_state(uroce), [uroce.stats(group=group) for group in ("counters", "iw_stats")]

    before = read()
    assert console.text("clear stats all") == ""
    assert not any(console.reply("show stats uroce1").values())
    assert read() == before
    uroce.ask("/rdma/flow/start", flow)
    assert_done(uroce.wait_flow(flow), 100)
    assert uroce.stats("uroce1")["rx_write_requests"] == 200
    assert console.reply("show stats uroce1")["rx_write_requests"] == 100


def test_10000_qps_are_listed_each_once_while_they_run_and_others_come_and_go(start):
    uroce = start("--pair", lcores=2, memory=1024)
    early = uroce.add_flow(FAR, "write", qps=200, depth=1)
    uroce.wait_flow(early, "ready")
    passing = uroce.qps().keys()
    start_load(uroce, qps=10_000, depth=1)
    lasting = uroce.qps().keys() - passing
    assert len(lasting) == 10_000

    listed = []
    for number, page in enumerate(uroce.telemetry.pages("/rdma/qp/list", "uroce0")):
        listed += map(int, page["items"])
        if number % 20 == 0:
            uroce.ask("/rdma/flow/del", early)
            early = uroce.add_flow(FAR, "write", qps=200, depth=1)
    assert len(listed) == len(set(listed))
    assert lasting - set(listed) == set()
    wait_for_more(uroce, "rx_write_requests", "uroce1")
