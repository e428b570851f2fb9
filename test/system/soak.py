# SPDX-License-Identifier: BSD-3-Clause
"""The rounds of the soak. Each round does some of everything, and leaves only the lasting flows."""

import random
from collections import Counter
from typing import Any

from harness import LocalDevice, Uroce, eventually
from harness.tools import TOOLS

from .monitors import get, samples
from .support import FAR, LONG_ACK_TIMEOUT, NEAR, OPS, assert_done

PEERS = {"uroce0": FAR, "uroce1": NEAR}
OTHER = {"uroce0": "uroce1", "uroce1": "uroce0"}
IMPAIRMENTS = {"loss": 2, "dup": 3, "reorder": 3, "corrupt": 2, "ecn": 3, "delay_us": 500}
EXECUTED = {"write": "rx_write_requests", "read": "rx_read_requests",
            "fetch_add": "rx_atomic_requests", "cmp_swap": "rx_atomic_requests"}
LASTING_RATE = 10
# The key table has 1024 pages, and this many random slots miss about 7 of them.
REGIONS_TO_FILL_KEY_TABLE = 5000
FLOWS_IN_A_BATCH = 20
# With this many, those flows also use every QPN of both lcores.
QPS_IN_A_FLOW = 14
EVENT_LOG_LENGTH = 4096


class Soak:
    """The soak's state. `exporter` is the address of an exporter of both `uroce` and `local`."""

    def __init__(self, uroce: Uroce, local: LocalDevice, exporter: str, seed: int) -> None:
        self.uroce, self.local, self.exporter = uroce, local, exporter
        self.random = random.Random(seed)
        self.rounds = 0
        self.totals: Counter[str] = Counter()
        # For each device, the requests that the finished flows say that the device executed.
        self.executed: dict[str, Counter[str]] = {device: Counter() for device in PEERS}
        self._highest: dict[object, float] = {}
        self._has_paging = bool(uroce.ask("/rdma/info", "uroce0")["odp"])
        described = uroce.items("/rdma/stats/desc", "uroce0")
        self._optional = [name for name, entry in described.items() if entry["optional"]]
        self._gauges = {name for group in uroce.ask("/rdma/info", "uroce0")["groups"]
                        for name, entry
                        in uroce.items("/rdma/stats/desc", "uroce0", group=group).items()
                        if entry["kind"] == "gauge"}
        self._lasting = [self._start(op, rate=LASTING_RATE, size=9000, qps=2, odp=odp)
                         for op in OPS for odp in {0, int(self._has_paging)}]
        for flow in self._lasting:
            uroce.wait_flow(flow, "running")
        self._lasting_qps = {device: list(uroce.qps(device)) for device in PEERS}

    def warm_up(self) -> None:
        """Fills the stores that grow to a bound, and that would otherwise look like slow leaks."""
        for device in PEERS:
            # The impair driver's queues of delayed frames.
            self.uroce.ask("/rdma/impair", OTHER[device], delay_us=50000)
            self._finish(self._start("read", device, size="8M", qps=8, count=8,
                                     timeout=LONG_ACK_TIMEOUT))
            self.uroce.ask("/rdma/impair", OTHER[device], "off")
            # Emptied counter sets. An automatic set has a part on each lcore, so is the largest.
            for mode in ["type", "off"] * 1100:
                self.uroce.ask("/rdma/set/mode", device, auto=mode)
        # The pages of the key table, in which each region takes a random slot, and those of the
        # tables of QPs and connections, whose slots are used in turn.
        for _ in range(REGIONS_TO_FILL_KEY_TABLE // FLOWS_IN_A_BATCH):
            flows = [self.uroce.add_flow(FAR, "write", qps=QPS_IN_A_FLOW, depth=1, buffer=64)
                     for _ in range(FLOWS_IN_A_BATCH)]
            self.uroce.wait_flow(flows[-1], "ready")
            for flow in flows:
                self.uroce.ask("/rdma/flow/del", flow)
        # The event logs. Each QP with a bad key adds one event at each end.
        for _ in range(EVENT_LOG_LENGTH // QPS_IN_A_FLOW + 1):
            report = self.uroce.run_flow(FAR, "write", qps=QPS_IN_A_FLOW, depth=1, fault="bad_key")
            assert report["state"] == "failed"

    def round(self) -> None:
        device = self.random.choice(list(PEERS))
        capture = self.uroce.directory / "capture"
        self._impair()
        self.uroce.ask("/rdma/capture", device, file=capture, max="1M")
        finite = [self._start_any(count=self.random.randint(1, 60)) for _ in range(4)]
        endless = self._start_any(rate=500)
        self.uroce.ask("/rdma/flow/del", self._add("write", qps=20))
        self._toggle(device)
        self._run_verbs_programs()
        self._scrape()
        for flow in finite:
            self._finish(flow)
        self._stop(endless)
        assert self.uroce.ask("/rdma/capture", device, "off")["state"] != "failed"
        capture.unlink()
        self.rounds += 1

    def end(self) -> None:
        """Stops the lasting flows and the impairments, and waits until no QP or region is left."""
        for flow in self._lasting:
            assert self._stop(flow)["messages"] > 0
        for device in PEERS:
            self.uroce.ask("/rdma/impair", device, "off")
        for device in PEERS:
            for path in "/rdma/qp/list", "/rdma/mr/list", "/rdma/set/list":
                eventually(lambda: not self.uroce.items(path, device), f"an empty {path}")
        self._scrape()

    def _add(self, op: str, device: str = "", **keys: Any) -> int:
        device = device or self.random.choice(list(PEERS))
        self.totals["QPs"] += 2 * keys["qps"]
        return self.uroce.add_flow(PEERS[device], op, device, verify=1, **keys)

    def _start(self, op: str, device: str = "", **keys: Any) -> int:
        flow = self._add(op, device, **keys)
        self.uroce.ask("/rdma/flow/start", flow)
        return flow

    def _start_any(self, **keys: Any) -> int:
        choose = self.random.choice
        return self._start(choose(OPS), size=choose([1, 64, 1021, 4096, 20001]),
                           mtu=choose([256, 1024, 4096]), qps=choose([1, 3, 8]),
                           depth=choose([1, 4, 32]), odp=choose([0, int(self._has_paging)]), **keys)

    def _stop(self, flow: int) -> dict[str, Any]:
        assert self.uroce.wait_flow(flow, "running")["state"] == "running", self.uroce.flow(flow)
        self.uroce.ask("/rdma/flow/stop", flow)
        return self._finish(flow)

    def _finish(self, flow: int) -> dict[str, Any]:
        report = self.uroce.wait_flow(flow)
        assert_done(report, report["count"] or report["messages"])
        if report["op"] in EXECUTED:
            self.executed[OTHER[report["device"]]][EXECUTED[report["op"]]] += report["messages"]
        self.totals.update(flows=1, messages=report["messages"], bytes=report["bytes"])
        self.uroce.ask("/rdma/flow/del", flow)
        return report

    def _impair(self) -> None:
        """Impairs both devices. The first round has every kind, so that the shortest soak does."""
        for device in PEERS:
            kinds = IMPAIRMENTS
            if self.rounds > 0:
                kinds = {kind: self.random.randint(0, most) for kind, most in IMPAIRMENTS.items()
                         if self.random.random() < 0.5}
            self.uroce.ask("/rdma/impair", device, "off", **kinds, seed=self.random.getrandbits(32))

    def _toggle(self, device: str) -> None:
        ask = self.uroce.ask
        for path in "/rdma/stats/enable", "/rdma/stats/disable":
            ask(path, device, *self.random.sample(self._optional, 12))
        ask("/rdma/stats/lifespan", device, ms=self.random.choice([0, 10]))
        ask("/rdma/flow/evict", "all")
        ask("/rdma/set/mode", device, auto="off")
        for qpn in self.random.sample(self._lasting_qps[device], 2):
            ask("/rdma/set/bind", device, qpn=qpn)
            ask("/rdma/set/unbind", device, qpn=qpn)
        ask("/rdma/set/mode", device, auto=self.random.choice(["type", "pid", "type+pid", "off"]))

    def _run_verbs_programs(self) -> None:
        """Runs rping, which checks its data, and then a server that is killed."""
        rping = TOOLS["rping"]
        with self.local.scope():
            server = self.local.serve(*rping.server)
            assert rping.result in self.local.run(*rping.client, self.local.address)
            server.wait()
            self.local.serve(*rping.server)
        self.totals["processes"] += 3

    def _scrape(self) -> None:
        for device in PEERS:
            for group in self.uroce.ask("/rdma/info", device)["groups"]:
                for name, value in self.uroce.telemetry.stats(device, group=group).items():
                    if name not in self._gauges:
                        self._assert_not_fallen((device, group, name), value)
            for path in "/rdma/mr/list", "/rdma/set/list":
                self.uroce.items(path, device)
        status, metrics = get(self.exporter, "/metrics")
        assert status == 200
        for series, text in samples(metrics).items():
            if "_total{" in series and not series.startswith(("rdma_qp_", "rdma_mr_")):
                self._assert_not_fallen(series, float(text))

    def _assert_not_fallen(self, counter: object, value: float) -> None:
        assert value >= self._highest.get(counter, 0), counter
        self._highest[counter] = value
