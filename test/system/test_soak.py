# SPDX-License-Identifier: BSD-3-Clause
"""Everything at once, for many rounds. UROCE_SOAK_ROUNDS and UROCE_SOAK_SEED change the run."""

import os
import re
import time

import pytest

from harness import LocalDevice, sanitizers, usage
from verbs.app import VerbsApp

from .monitors import exporting, free_address, get, samples
from .soak import EVENT_LOG_LENGTH, OTHER, PEERS, REGIONS_TO_FILL_KEY_TABLE, Soak
from .support import drops, rigged
from .test_impair import COUNTER_OF, arrived, balanced_counters, on_wire

SHORT_ROUNDS, FULL_ROUNDS = 300, 3000
# A sanitizer finds leaks by itself, and makes the figures of memory meaningless.
SANITIZED_ROUNDS = 10
# The last tenth of the rounds is compared with the fifth, so the first half is a further warm-up.
PARTS, REFERENCE_PART = 10, 4
# By how much each resource may grow. `data` is the private writable mappings.
SLACK = {"resident": 1 << 20, "data": 1 << 20, "malloc": 256 << 10, "frame pool": 1 << 20,
         "DPDK heap": 0, "statistics file": 0, "descriptors": 0, "threads": 0}
# By default glibc keeps the stacks of ended threads, and freed blocks of up to 32 MiB in an arena
# for each thread, so `data` would follow the busiest moment so far. With these settings, stacks and
# large blocks are unmapped, and the other blocks are in [heap].
GLIBC_TUNABLES = ":".join(["glibc.malloc.arena_max=1", "glibc.malloc.mmap_threshold=131072",
                           "glibc.pthread.stack_cache_size=0"])
EXPECTED_LOG = re.compile(r"uroce\.(cm|transport): uroce\d: (QP \d+: |rejected: )")


@pytest.fixture
def local(monkeypatch):
    """A local device that the exporter also finds. Later processes get GLIBC_TUNABLES."""
    monkeypatch.setenv("GLIBC_TUNABLES", GLIBC_TUNABLES)
    with LocalDevice() as made:
        monkeypatch.setenv("UROCE_RUNTIME_DIR", str(made.directory))
        yield made


def resources_in_use(soak, **pids):
    """Each figure, by its owner and its kind in SLACK."""
    stats_file = soak.local.directory / "uroce0" / "ledger"
    values = {("uroce", "DPDK heap"): soak.uroce.ask("/eal/heap_info", 0)["Alloc_size"],
              ("local", "statistics file"): stats_file.stat().st_blocks * 512}
    for name, pid in pids.items():
        values[name, "descriptors"] = usage.descriptors(pid)
        values[name, "threads"] = usage.threads(pid)
    if sanitizers.is_sanitized():
        return values
    # Reading this group also calls malloc_trim(), so that free blocks are not resident.
    values["uroce", "malloc"] = soak.uroce.stats(group="heap")["used"]
    for name, pid in pids.items():
        values[name, "resident"] = usage.memory(pid)
        values[name, "data"] = usage.memory(pid, "VmData")
    # `malloc` has exactly the part of uroce's heap that is in use.
    values["uroce", "data"] -= usage.mapped(pids["uroce"], "[heap]")
    # The shared pool of frames has pages for each process slot, which a process touches whenever it
    # happens to notice a peer's exit. So the pool's size is checked, and not its resident part.
    values["local", "frame pool"] = usage.mapped(pids["verbs"], "/frames")
    values["verbs", "resident"] -= usage.mapped(pids["verbs"], "/frames", "Rss")
    return values


def assert_no_leak(history, kinds):
    """Compares the minima of parts of the run: a leak raises those, and work under way does not."""
    parts = [history[len(history) * n // PARTS:len(history) * (n + 1) // PARTS]
             for n in range(PARTS)]
    minima = {key: [min(values[key] for values in part) for part in parts] for key in history[0]}
    print(*(f"{' '.join(key)}: {values}" for key, values in minima.items()), sep="\n")
    assert [(owner, kind) for (owner, kind), values in minima.items()
            if kind in kinds and values[-1] > values[REFERENCE_PART] + SLACK[kind]] == []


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
    # When two processes exit at once, neither counts a last frame between them.
    shared = soak.local.stats()
    lost = shared["send_err"] + shared["port_missed_pkts"]
    assert 0 <= on_wire(shared) - lost - arrived(shared) <= soak.rounds


def number_of_rounds(full):
    if "UROCE_SOAK_ROUNDS" in os.environ:
        return max(int(os.environ["UROCE_SOAK_ROUNDS"]), PARTS)
    if sanitizers.is_sanitized():
        return SANITIZED_ROUNDS
    return FULL_ROUNDS if full else SHORT_ROUNDS


def test_a_soak_corrupts_nothing_miscounts_nothing_and_leaks_nothing(start, local, full):
    rounds, seed = number_of_rounds(full), int(os.environ.get("UROCE_SOAK_SEED", 1))
    checks_leaks = rounds >= SHORT_ROUNDS
    uroce = start("--pair", lcores=2, enter=rigged(RIG_HEAP=1))
    address, history, began = free_address(), [], time.monotonic()
    with exporting(uroce.directory, address) as exporter:
        soak, app = Soak(uroce, local, address, seed), VerbsApp(local)
        if checks_leaks:
            soak.warm_up()
            app.do(f"cycle({REGIONS_TO_FILL_KEY_TABLE})")
            # The local device's event log takes its pages as events come, and rping may add one.
            app.do(f"fail({EVENT_LOG_LENGTH})")
        for _ in range(rounds):
            soak.round()
            app.do("cycle(20)")
            assert app.do("write(5)") == [0] * 5
            history.append(resources_in_use(
                soak, uroce=uroce.process.pid, exporter=exporter, verbs=app.pid))
        soak.end()
        print(f"{rounds} rounds in {time.monotonic() - began:.0f} s:", dict(soak.totals),
              f"uroce took {usage.cpu_seconds(uroce.process.pid):.0f} s of CPU")
        assert_adds_up(soak)
    assert_no_leak(history, SLACK if checks_leaks else ["DPDK heap"])
    # The rounds make QPs and connections fail. Nothing else may have been logged.
    assert [line for line in uroce.log.split("uroce: ready\n")[1].splitlines()
            if not EXPECTED_LOG.match(line)] == []
