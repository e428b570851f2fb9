# SPDX-License-Identifier: BSD-3-Clause
"""Starts uroce processes that need no root, hugepages or NIC, and that share no files."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from .paths import PROGRAM
from .release import PAGE
from .telemetry import Reply, Telemetry
from .waiting import TIMEOUT, eventually

# Counters are served from a snapshot, which lives for 10 ms by default.
SNAPSHOT_LIFESPAN = 0.012


def af_packet(interface: str, framesz: int = 8192, framecnt: int = 512) -> str:
    """The --vdev of a port on a Linux interface. The default sizes carry jumbo frames.

    The port locks two rings in memory, which by default fill the 8 MiB that a user may lock.
    """
    blocksz = max(8192, PAGE)
    return f"net_af_packet_{interface},iface={interface},framesz={framesz},blocksz={blocksz}," \
           f"framecnt={framecnt}"


def memif(socket: Path, role: str, bsize: int = 4352) -> str:
    """The --vdev of a memif port. The server must start first."""
    return f"net_memif0,role={role},socket={socket},socket-abstract=no,bsize={bsize}"


def eal_options(
    prefix: str, lcores: int = 1, memory: int = 512, pinned: bool = False,
    cpus: Sequence[int] = (),
) -> list[str]:
    """Unless `pinned`, each lcore may use every CPU, so any number of lcores fits any machine."""
    cpus = cpus or sorted(os.sched_getaffinity(0))
    everywhere = f"({','.join(map(str, cpus))})"
    places = (f"{n}@{cpus[n % len(cpus)] if pinned else everywhere}" for n in range(lcores))
    return ["--no-pci", "--no-huge", "--no-shconf", "-m", str(memory), "--file-prefix", prefix,
            "--lcores", ",".join(places)]


class Uroce:
    """A uroce process that has started with `options` and is ready. A context manager.

    `memory` is DPDK's heap in MiB, and `enter` a prefix for the command, such as Namespace.enter.
    `prefix` is EAL's file prefix, and `eal` has further options for EAL.
    """

    def __init__(
        self,
        *options: object,
        vdevs: Sequence[str] = (),
        lcores: int = 1,
        memory: int = 512,
        pinned: bool = False,
        cpus: Sequence[int] = (),
        enter: Sequence[str] = (),
        program: Path = PROGRAM,
        prefix: str = "",
        eal: Sequence[str] = (),
    ) -> None:
        # The paths in pytest's temporary directory are too long for a socket.
        self.directory = Path(tempfile.mkdtemp(prefix="uroce-"))
        self.prefix = prefix or self.directory.name
        self.environment = {**os.environ, "RUNTIME_DIRECTORY": str(self.directory)}
        self._log = self.directory / "stderr"
        self._output = self.directory / "stdout"
        self._clients: list[Telemetry] = []
        self._status_checked = False
        command = [*enter, str(program), *eal_options(self.prefix, lcores, memory, pinned, cpus),
                   *(f"--vdev={vdev}" for vdev in vdevs), *eal, "--", *map(str, options)]
        with self._log.open("w") as log, self._output.open("w") as output:
            self.process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=log, env=self.environment)
        try:
            eventually(self._is_ready, "uroce to log `ready`")
            self.telemetry = self.connect()
        except BaseException:
            self.kill()
            self.close()
            raise
        self.ask = self.telemetry.ask
        self.items = self.telemetry.items

    def __enter__(self) -> "Uroce":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _is_ready(self) -> bool:
        assert self.process.poll() is None, self._describe_exit()
        return re.search(r"\bready\b", self.log) is not None

    def _describe_exit(self) -> str:
        return f"uroce ended with status {self.process.returncode}:\n{self.log}"

    @property
    def log(self) -> str:
        return self._log.read_text(errors="replace")

    @property
    def output(self) -> str:
        return self._output.read_text(errors="replace")

    def connect(self) -> Telemetry:
        """Opens a further telemetry connection. DPDK serves ten at once."""
        self._clients.append(Telemetry(self.directory / "dpdk" / self.prefix / "dpdk_telemetry.v2"))
        return self._clients[-1]

    def stop(self, how: signal.Signals = signal.SIGTERM) -> None:
        """Ends the process, which must exit with status 0."""
        self._status_checked = True
        self.process.send_signal(how)
        try:
            self.process.wait(TIMEOUT)
        finally:
            self.kill()
        assert self.process.returncode == 0, self._describe_exit()

    def kill(self) -> None:
        self._status_checked = True
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        """Stops the process, unless the test has ended it, and removes the process's files."""
        try:
            if not self._status_checked:
                self.stop()
        finally:
            for client in self._clients:
                client.close()
            if "PYTEST_CURRENT_TEST" in os.environ:  # shown only if the test fails
                print(self.log, file=sys.stderr)
            shutil.rmtree(self.directory)

    def stats(self, device: str = "uroce0", **keys: object) -> dict[str, int]:
        """The device's counters, from a snapshot that is no older than this call."""
        time.sleep(SNAPSHOT_LIFESPAN)
        return self.telemetry.stats(device, **keys)

    def qps(self, device: str = "uroce0") -> dict[int, Reply]:
        """The RC QPs, by QPN."""
        qps = self.items("/rdma/qp/list", device)
        return {int(qpn): qp for qpn, qp in qps.items() if qp["type"] == "RC"}

    def add_flow(self, to: str, op: str, device: str = "uroce0", **keys: object) -> int:
        return int(self.ask("/rdma/flow/add", device, to=to, op=op, **keys)["id"])

    def start_flow(self, to: str, op: str, device: str = "uroce0", **keys: object) -> int:
        flow = self.add_flow(to, op, device, **keys)
        self.ask("/rdma/flow/start", flow)
        return flow

    def flow(self, flow: int) -> Reply:
        return self.items("/rdma/flow/list")[str(flow)]

    def wait_flow(self, flow: int, *states: str, timeout: float = TIMEOUT) -> Reply:
        """Returns the flow's report once the flow has failed or is in `states` (or `done`)."""
        wanted = states or ("done",)

        def arrived() -> Reply | None:
            report = self.flow(flow)
            return report if report["state"] in (*wanted, "failed") else None

        return eventually(arrived, f"flow {flow} to be {' or '.join(wanted)}", timeout)

    def run_flow(self, to: str, op: str, device: str = "uroce0", **keys: object) -> Reply:
        """Runs a flow until it is done or has failed, deletes it, and returns its report."""
        flow = self.start_flow(to, op, device, **keys)
        try:
            return self.wait_flow(flow)
        finally:
            self.ask("/rdma/flow/del", flow)
