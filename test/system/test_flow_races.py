# SPDX-License-Identifier: BSD-3-Clause
"""Several clients add, start, stop and delete flows at once."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from harness import CommandError, eventually

from .support import FAR, NEAR, drops, wait_until_freed

PEERS = {"uroce0": FAR, "uroce1": NEAR}
KINDS = [("rc", "send"), ("rc", "write"), ("rc", "read"), ("uc", "write"), ("ud", "send")]
CLIENTS = 4


def race(client, seed, seconds):
    choose = random.Random(seed).choice
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        device, (kind, op) = choose(list(PEERS)), choose(KINDS)
        client.ask("/rdma/flow/add", device, to=PEERS[device], op=op, type=kind, size=1024,
                   qps=choose([1, 40, 200]), both=choose([0, 0, 1]))
        # Another client may have deleted every flow.
        with suppress(CommandError):
            client.ask("/rdma/flow/start", "all")
            client.ask(choose(["/rdma/flow/stop", "/rdma/flow/del", "/rdma/flow/del"]), "all")


def unaccounted(sender, receiver):
    return (sender["sent_pkts"] - sender["send_err"] - receiver["rcvd_pkts"]
            - sum(drops(receiver).values()) - receiver["port_missed_pkts"])


def test_counters_add_up_when_flows_race_with_their_deletion(start, full):
    def imbalance():
        near, far = map(uroce.stats, PEERS)
        return unaccounted(near, far), unaccounted(far, near)

    uroce = start("--pair", lcores=3)
    with ThreadPoolExecutor(CLIENTS) as clients:
        for result in [clients.submit(race, uroce.connect(), seed, 30 if full else 1.5)
                       for seed in range(CLIENTS)]:
            result.result()
    uroce.ask("/rdma/flow/del", "all")
    for device in PEERS:
        wait_until_freed(uroce, device)
    with suppress(TimeoutError):  # the assertion below shows the values
        eventually(lambda: imbalance() == (0, 0), "the counters to agree", 5)
    assert imbalance() == (0, 0)
    assert uroce.stats()["sent_pkts"] > 0
