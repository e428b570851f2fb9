# SPDX-License-Identifier: BSD-3-Clause
"""An MPI program for an even number of ranks, which checks all that it receives."""

import random
from array import array

from mpi4py import MPI

world = MPI.COMM_WORLD
peer = (world.rank + world.size // 2) % world.size


def message(rank: int, size: int) -> bytes:
    return random.Random(size + rank).randbytes(size)


# The sizes range from inline data to the rendezvous protocol.
for size in 1, 60, 4000, 65537, 4 << 20:
    received = bytearray(size)
    for _ in range(10):
        received[:] = bytes(size)
        world.Sendrecv(message(world.rank, size), peer, recvbuf=received, source=peer)
        assert received == message(peer, size)

sums = array("q", range(world.rank, world.rank + 10000))
world.Allreduce(MPI.IN_PLACE, sums)
assert list(sums) == [world.size * i + sum(range(world.size)) for i in range(10000)]

exposed = bytearray(100000)
window = MPI.Win.Create(exposed, comm=world)
# A put may read its source until the next fence.
source = message(world.rank, len(exposed))
window.Fence()
window.Put(source, peer)
window.Fence()
assert exposed == message(peer, len(exposed))
window.Free()
print(f"rank {world.rank} verified")
