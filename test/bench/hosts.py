# SPDX-License-Identifier: BSD-3-Clause
"""`uroce-run --net` between virtual hosts, beside UCX over TCP and bare UDP sockets."""

import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from harness import BUILD, LocalDevice, Namespace
from harness.hosts import Host, add_address, routed_hosts

from . import perftest, ucx
from .traffic import Traffic, count_for
from .trial import (CPUS, KIB, MICROSECONDS, MILLIONS_A_SECOND, TIMEOUT, Case, Contenders, Fixtures,
                    Metric, Trial, gigabits)

CLIENT, SERVER = "127.0.0.2", "127.0.0.3"
RUN_SECONDS = 0.4
LIMIT_ROUNDS = 20000
SENDERS, PORT_MBPS, PORT_QUEUE, INCAST_SECONDS = 8, 1000, 128 * KIB, 2
# With Ethernet's header, IPv4, UDP, the BTH and the ICRC, as tc counts them.
FRAME_BYTES = 1024 + 58
PERCENT = Metric("%", lambda cost: 100 / cost)


def measure(fixtures: Fixtures, traffic: Traffic, options: tuple[str, ...]) -> float:
    count = count_for(RUN_SECONDS, traffic.size, 10000 if traffic.is_pingpong else 200, 4)
    words = perftest.command(traffic, count)

    def run() -> str:
        with LocalDevice(fixtures.shared(Namespace).enter, options=options) as device:
            server = device.serve(f"--net={SERVER}", "taskset", "-c", CPUS[-1], *words,
                                  port=perftest.PORT)
            client = device.start(f"--net={CLIENT}", "taskset", "-c", CPUS[0], *words, SERVER)
            output = client.wait(timeout=TIMEOUT)
            server.wait()
            return output

    return perftest.cost_from(traffic, run)


def measure_limit(fixtures: Fixtures, is_pingpong: bool, size: int, mtu: int) -> float:
    command = [*fixtures.shared(Namespace).enter, str(BUILD / "test/bench/udp-limit"),
               "lat" if is_pingpong else "bw", str(min(size, mtu)), str(LIMIT_ROUNDS)]
    return -(-size // mtu) * float(subprocess.check_output(command, timeout=TIMEOUT))


def trials(traffic: Traffic, *options: str) -> list[Trial]:
    depths = [traffic.depth, 1024] if traffic.size < KIB and not traffic.is_pingpong else [
        traffic.depth]
    return [Trial(measure, (replace(traffic, depth=depth), options), f"-t {depth}")
            for depth in depths]


def baselines(traffic: Traffic) -> Contenders:
    return {"UCX/TCP": ucx.trials("tcp", traffic),
            "limit": [Trial(measure_limit, (traffic.is_pingpong, traffic.size, traffic.mtu))]}


def case(label: str, metric: Metric, traffic: Traffic, is_short: bool = False) -> Case:
    return Case("hosts", label, metric, {"perftest": trials(traffic)}, baselines(traffic), is_short)


def with_loss(op: str) -> Case:
    traffic = Traffic(op, 64 * KIB)
    return Case("hosts", f"64 KiB {op}, 1% loss", gigabits(traffic.size),
                {"perftest": trials(traffic, "--impair=loss=1")}, {"no loss": trials(traffic)},
                is_short=True)


@contextmanager
def drop_tail_port() -> Iterator[tuple[Host, Host]]:
    with Namespace() as router, routed_hosts(router) as (near, far):
        router.run(*f"tc qdisc add dev to1 root tbf rate {PORT_MBPS}mbit burst 16k "
                    f"limit {PORT_QUEUE}".split())
        for index in range(SENDERS):
            add_address(near.namespace, "eth0", sender_address(index))
        near.options = []
        yield near, far


def sender_address(index: int) -> str:
    return f"192.0.2.{10 + index}"


def measure_incast(fixtures: Fixtures, counts_resent: bool) -> float:
    """The port's capacity over the goodput, or else all sent packets over those sent again."""
    words = ["ib_write_bw", "-F", "-x", 0, "-s", 64 * KIB, "--run_infinitely", "-p"]
    addresses = list(map(sender_address, range(SENDERS)))

    def total(name: str) -> int:
        return sum(near.stats(prefix=address)[name] for address in addresses)

    def written() -> tuple[int, float]:
        return far.stats()["rx_write_requests"], time.monotonic()

    with drop_tail_port() as (near, far):
        for port, address in enumerate(addresses, perftest.PORT):
            far.serve(*words, port, port=port)
            near.start(f"--net={address}", *words, port, far.address)
        time.sleep(INCAST_SECONDS)
        before, began = written()
        time.sleep(INCAST_SECONDS)
        after, ended = written()
        if counts_resent:
            return total("sent_pkts") / max(1, total("retransmitted_pkts"))
        return PORT_MBPS * 1e6 * (ended - began) / ((after - before) * 64 * FRAME_BYTES * 8)


CASES = [
    case("8 B pingpong", MICROSECONDS, Traffic("pingpong", 8), is_short=True),
    case("64 B write", MILLIONS_A_SECOND, Traffic("write", 64), is_short=True),
    *(case(f"64 KiB {op}{label}", gigabits(64 * KIB), Traffic(op, 64 * KIB, mtu=mtu),
           is_short=op == "write")
      for mtu, label in [(4096, ""), (1024, ", MTU 1500")] for op in ("write", "send", "read")),
    *map(with_loss, ("write", "read")),
    *(Case("hosts", f"eight senders, {label}", PERCENT,
           {"perftest": [Trial(measure_incast, (counts_resent,))]}, is_short=True)
      for label, counts_resent in [("use of the port", False), ("resent", True)]),
]
