# SPDX-License-Identifier: BSD-3-Clause
"""A verbs program for uroce-run.

It evaluates `app.LINE` for each line of stdin, and prints that.
"""

import json
import mmap
import os
import signal
import sys
import warnings

from pyverbs import enums
from pyverbs.addr import AHAttr, GlobalRoute
from pyverbs.cq import CQ, CompChannel
from pyverbs.device import Context
from pyverbs.mr import MR
from pyverbs.pd import PD
from pyverbs.pyverbs_error import PyverbsError
from pyverbs.qp import QP, QPAttr, QPCap, QPInitAttr
from pyverbs.wr import SGE, SendWR

ACCESS = enums.IBV_ACCESS_LOCAL_WRITE | enums.IBV_ACCESS_REMOTE_WRITE
ON_DEMAND = enums.IBV_ACCESS_ON_DEMAND


class App:
    """One RC QP, which is connected to itself, and one region."""

    def __init__(self) -> None:
        self.context = Context(name="uroce0")
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 16)
        self.regions = [MR(self.pd, 64, ACCESS)]
        # All writes share this request, since pyverbs never frees a request's SGE list.
        self.request = SendWR(opcode=enums.IBV_WR_RDMA_WRITE, num_sge=1,
                              sg=[SGE(self.regions[0].buf, 8, self.regions[0].lkey)])
        self.kept: list[object] = []
        self.qp = self.new_qp()
        self._connect()

    def _connect(self) -> None:
        attr = QPAttr(path_mtu=enums.IBV_MTU_1024)
        attr.dest_qp_num = self.qp.qp_num
        attr.qp_access_flags = ACCESS
        attr.timeout = 16
        attr.retry_cnt = 7
        attr.ah_attr = AHAttr(is_global=1, port_num=1, gr=GlobalRoute(
            dgid=self.context.query_gid(1, 1), sgid_index=1))
        self.qp.to_rts(attr)

    def new_qp(self) -> QP:
        return QP(self.pd, QPInitAttr(qp_type=enums.IBV_QPT_RC, scq=self.cq, rcq=self.cq,
                                      cap=QPCap()))

    def write(self, count: int = 1, key: int | None = None) -> list[int]:
        """Writes into the latest region, with one packet and one ACK each. Returns the statuses."""
        target = self.regions[-1]
        statuses = []
        for _ in range(count):
            self.request.set_wr_rdma(key or target.rkey, target.buf + 8)
            self.qp.post_send(self.request)
            while not (completions := self.cq.poll()[1]):
                os.sched_yield()
            statuses.append(completions[0].status)
        return statuses

    def fail(self, count: int) -> None:
        """Fails the QP `count` times with a bad key, and connects it again each time."""
        for _ in range(count):
            assert self.write(key=self.regions[-1].rkey ^ 1) != [0]
            self.qp.modify(QPAttr(qp_state=enums.IBV_QPS_RESET), enums.IBV_QP_STATE)
            self._connect()

    def register_on_demand(self) -> None:
        self.regions.append(MR(self.pd, mmap.PAGESIZE, ACCESS | ON_DEMAND))

    def cycle(self, count: int) -> None:
        """Creates and destroys `count` QPs and regions."""
        for _ in range(count):
            self.new_qp().close()
            MR(self.pd, 64, ACCESS).close()

    def keep_qps(self, count: int) -> None:
        for _ in range(count):
            self.kept.append(self.new_qp())

    def new_channel(self) -> None:
        self.kept.append(CompChannel(self.context))

    def failure_of(self, method: str, *arguments: object) -> str | None:
        try:
            getattr(self, method)(*arguments)
        except PyverbsError as error:
            return str(error)
        return None

    def fork(self, uses_device: bool) -> int:
        """Returns the wait status of a child that `uses_device`, or else the pid of an idle child.
        """
        with warnings.catch_warnings(action="ignore"):  # that the process has threads
            child = os.fork()
        if child != 0:
            return os.waitpid(child, 0)[1] if uses_device else child
        if uses_device:
            App().write()
            sys.exit()
        os.close(sys.stdin.fileno())
        return os.read(os.pipe()[0], 1)[0]


# A C program has the default action for SIGPIPE, which Python ignores.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
app = App()
for number, line in enumerate(sys.stdin):
    print(json.dumps([number, eval(f"app.{line}")]), flush=True)
