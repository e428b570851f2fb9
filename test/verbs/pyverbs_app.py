# SPDX-License-Identifier: BSD-3-Clause
"""A verbs program for uroce-run. It runs a line of Python at a time, and prints each value."""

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


class Holder:
    """Has one RC QP, which is its own peer, and one region."""

    def __init__(self) -> None:
        self.context = Context(name="uroce0")
        self.pd = PD(self.context)
        self.cq = CQ(self.context, 16)
        self.regions = [MR(self.pd, 64, ACCESS)]
        # One for all, since pyverbs never frees a request's list.
        self.request = SendWR(opcode=enums.IBV_WR_RDMA_WRITE, num_sge=1,
                              sg=[SGE(self.regions[0].buf, 8, self.regions[0].lkey)])
        self.kept: list[object] = []
        self.qp = self.new_qp()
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
        """Into its latest region. Each is one packet and one ACK. Returns their statuses."""
        target = self.regions[-1]
        statuses = []
        for _ in range(count):
            self.request.set_wr_rdma(key or target.rkey, target.buf + 8)
            self.qp.post_send(self.request)
            while not (completions := self.cq.poll()[1]):
                os.sched_yield()
            statuses.append(completions[0].status)
        return statuses

    def register_on_demand(self) -> None:
        self.regions.append(MR(self.pd, mmap.PAGESIZE, ACCESS | ON_DEMAND))

    def cycle(self, count: int) -> None:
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
        """The child ends at once if it uses the device, and else waits for its end."""
        with warnings.catch_warnings(action="ignore"):  # that the process has threads
            child = os.fork()
        if child != 0:
            return os.waitpid(child, 0)[1] if uses_device else child
        if uses_device:
            Holder().write()
            sys.exit()
        os.close(sys.stdin.fileno())
        return os.read(os.pipe()[0], 1)[0]


# As in a C program.
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
holder = Holder()
for number, line in enumerate(sys.stdin):
    print(json.dumps([number, eval(f"holder.{line}")]), flush=True)
