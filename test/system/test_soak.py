# SPDX-License-Identifier: BSD-3-Clause
"""Everything at once, for a long time. UROCE_SOAK_SECONDS and UROCE_SOAK_SEED change the run."""

import os
import time

import pytest

from harness import LocalDevice, usage
from verbs.test_stats import Holder

from .monitors import exporting, free_address, get, samples
from .rig import rigged
from .soak import OTHER, PEERS, Soak
from .support import drops
from .test_impair import COUNTER_OF, arrived, balanced_counters, on_wire

SHORT_SECONDS, FULL_SECONDS = 2, 1200
# The first half is the warm-up, in which rings are touched for the first time.
PARTS = 10
# `data` includes what malloc has free, which follows the busiest round so far.
SLACK = {"resident": 1 << 20, "data": 4 << 20, "malloc": 256 << 10, "DPDK heap": 0,
         "ledger": 0, "descriptors": 0, "threads": 0}


@pytest.fixture
def local(monkeypatch):
    with LocalDevice() as made:
        monkeypatch.setenv("UROCE_RUNTIME_DIR", str(made.directory))
        yield made


def taken(soak, **pids):
    values = {("uroce", "DPDK heap"): soak.uroce.ask("/eal/heap_info", 0)["Alloc_size"],
              ("uroce", "malloc"): soak.uroce.stats(group="heap")["used"],
              ("local", "ledger"): (soak.local.directory / "uroce0/ledger").stat().st_blocks * 512}
    for name, pid in pids.items():
        values |= {(name, "descriptors"): usage.descriptors(pid),
                   (name, "threads"): usage.threads(pid)}
        if not usage.is_sanitized(pid):
            values |= {(name, "resident"): usage.memory(pid),
                       (name, "data"): usage.memory(pid, "VmData")}
    return values


def assert_flat(history, kinds):
    """A leak raises the least that is taken. What a round has under way does not."""
    parts = [history[len(history) * n // PARTS:len(history) * (n + 1) // PARTS]
             for n in range(PARTS)]
    least = {key: [min(values[key] for values in part) for part in parts if part]
             for key in history[0]}
    print(*(f"{' '.join(key)}: {values}" for key, values in least.items()), sep="\n")
    for (owner, kind), values in least.items():
        # Resident memory wanders by some MiB, as malloc's free pages come and go.
        warm = max(values[:max(len(values) // 2, 1)])
        assert kind not in kinds or values[-1] <= warm + SLACK[kind], (owner, kind)


def assert_adds_up(soak):
    counters = dict(zip(PEERS, balanced_counters(soak.uroce)))
    exported = samples(get(soak.exporter, "/metrics")[1])
    for device, own in counters.items():
        print(device, {name: own[name] for name in ("sent_pkts", "rcvd_pkts", *COUNTER_OF.values(),
                                                    "retransmitted_pkts")}, drops(own))
        assert all(own[name] for name in COUNTER_OF.values())
        assert own["drop_bad_icrc"] == counters[OTHER[device]]["impair_corrupted"]
        assert {name: own[name] for name in soak.executed[device]} == soak.executed[device]
        labels = f'{{device="{device}",port="1",prefix="{soak.uroce.prefix}"}}'
        for name in "sent_pkts", "rcvd_bytes", *COUNTER_OF.values(), *drops(own):
            assert int(exported[f"rdma_{name}_total{labels}"]) == own[name]
    # When two processes end at once, neither is left to count a last frame between them.
    shared = soak.local.stats()
    lost = shared["send_err"] + shared["port_missed_pkts"]
    assert 0 <= on_wire(shared) - lost - arrived(shared) <= soak.rounds


def test_soak(start, local, full):
    seconds = float(os.environ.get("UROCE_SOAK_SECONDS", FULL_SECONDS if full else SHORT_SECONDS))
    seed = int(os.environ.get("UROCE_SOAK_SEED", 1))
    uroce, address = start("--pair", lcores=2, enter=rigged(RIG_HEAP=1)), free_address()
    history = []
    with exporting(uroce.directory, address) as exporter:
        soak, holder = Soak(uroce, local, address, seed), Holder(local)
        if full:
            soak.fill_bounded_stores()
        began = time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds or soak.rounds < 3:
            soak.round()
            holder.do("cycle(20)")
            assert holder.do("write(5)") == [0] * 5
            history.append(
                taken(soak, uroce=uroce.process.pid, exporter=exporter, verbs=holder.pid))
        soak.end()
        print(f"{soak.rounds} rounds in {elapsed:.0f} s:", dict(soak.totals),
              f"uroce took {usage.cpu_seconds(uroce.process.pid):.0f} s of CPU")
        assert_adds_up(soak)
    assert_flat(history, SLACK if full and seconds >= FULL_SECONDS else ["DPDK heap"])
    assert uroce.log.splitlines()[-1] == "uroce: ready"
