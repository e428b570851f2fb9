# SPDX-License-Identifier: BSD-3-Clause
"""Checks the lock-free code under a weak memory order, and that each check can fail."""

import linecache
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

from harness.paths import BUILD

# For each scenario, the accesses whose order it needs. Each is a function, and perhaps a part of a
# line in it. It stands for all the ordered accesses that match. A plus joins those that cover for
# each other within the bounds.
NEEDED = {
    "stream": ["stream_publish", "stream_has_frames", "stream_release", "tail_position"],
    "recall": ["stream_publish", "stream_has_frames", "stream_release", "stream_recall: RECALLED",
               "stream_claim_slow: shared_head"],
    "doorbell": ["wake_for_frames", "uroce_local_set_asleep", "queue_has_work"],
    "doorbell_from_uplink": ["wake_for_forwarded", "uroce_local_set_asleep", "queue_has_work"],
    "doorbell_after_recall": ["stream_recall: RECALLED", "uroce_local_set_asleep"],
    "futex_after_recall": ["stream_recall: RECALLED", "end_waits: atomic_load",
                           "uroce_local_prepare_wait"],
    "pair_ring": ["__rte_ring_update_tail", "__rte_ring_move_prod_head",
                  "__rte_ring_move_cons_head"],
    "capture_ring": ["record_push: ring->head", "record_peek", "record_skip",
                     "record_push: ring->tail"],
    "engine_work": ["uroce_engine_post: queued", "uroce_engine_post: compare_exchange",
                    "engine_run_work: queued", "engine_run_work: newest", "engine_wake: fence",
                    "uroce_engine_prepare_sleep"],
    "event_log": ["fill_and_unlock_slot: words", "fill_and_unlock_slot: state",
                  "copy_event: if (", "copy_event: words"],
    "setting": ["stored_setting_read + stored_setting_version"],
    "record_attrs": ["store_release", "load_acquire"],
    "record_reuse": ["store_release", "load_acquire"],
    "direct_write": ["transfer"],
    "write_in_frames": ["copy_last_word_last: earlier copies", "copy_last_word_last: last word"],
    "revoke_first_page": ["remote_begin: sequence", "remote_begin: key_version", "remote_end",
                          "write_last_word_last: iov_base", "grant_revoke_pages",
                          "revoke_accesses: sequence", "revoke_access: sequence"],
    "revoke_second_page": ["remote_begin: iov_base", "write_last_word_last: iov_len",
                           "pages_of_access: iov_base", "pages_of_access: iov_len"],
    "revoke_qp": ["remote_begin: qpn", "revoke_accesses: qpn"],
    "key_rcu": ["barrier_heavy", "memb_rcu_read_unlock", "memb_rcu_synchronize: seen =",
                "memb_rcu_synchronize: while"],
    "unmap": ["barrier_heavy", "tracker_end_copy", "is_copying_in_marked_range: in_use"],
}
PREEMPTIONS = 2
FOUND_COUNTEREXAMPLE = 1


@dataclass
class Site:
    address: str
    function: str
    file: str
    line: int

    def matches(self, pattern):
        function, _, text = pattern.partition(": ")
        return function == self.function and text in linecache.getline(self.file, self.line)


class Checker:
    def __init__(self, program):
        self.program = program

    def run(self, *arguments):
        return subprocess.run([self.program, *map(str, arguments)], capture_output=True, text=True,
                              timeout=1800)

    def sites(self, output, kind):
        """Each line of that kind, as its place in the source and the rest of its words."""
        lines = [line.split()[1:] for line in output.splitlines() if line.startswith(kind)]
        addresses = [words[0] for words in lines]
        places = subprocess.check_output(["addr2line", "-fe", self.program], text=True,
                                         input="\n".join(addresses)).splitlines()
        for words, function, place in zip(lines, places[::2], places[1::2]):
            file, _, line = place.split(" (")[0].rpartition(":")
            yield Site(words[0], function, file, int(line)), " ".join(words[1:])

    def assert_passes(self, *arguments):
        """Returns the ordered accesses that the scenario makes."""
        result = self.run(*arguments)
        for site, step in self.sites(result.stdout, "step"):
            print(f"{step:44} {site.function}, {Path(site.file).name}:{site.line}")
        assert result.returncode == 0, result.stderr or result.stdout.splitlines()[-1:]
        return [site for site, _ in self.sites(result.stdout, "ordered")]


@pytest.fixture(scope="module")
def checker(tmp_path_factory):
    program = tmp_path_factory.mktemp("order") / "checker"
    subprocess.run([
        "g++", "-std=c++17", "-O1", "-Wall", "-Werror", "-fno-strict-aliasing", "-no-pie",
        # Relacy changes stacks with longjmp.
        "-U_FORTIFY_SOURCE", "-o", program, Path(__file__).with_name("checker.cc"),
        "-Wl,--whole-archive", BUILD / "test/order/libscenarios.a", "-Wl,--no-whole-archive",
        # The checked files call much that no scenario reaches. One that did would crash.
        "-Wl,--unresolved-symbols=ignore-all"], check=True)
    return Checker(program)


def test_every_scenario_is_checked(checker):
    assert sorted(checker.run().stdout.split()) == sorted(NEEDED)


@pytest.mark.parametrize("scenario", NEEDED)
def test_scenario_passes_and_fails_without_each_order(checker, scenario):
    sites = checker.assert_passes(scenario, "all", PREEMPTIONS)
    for pattern in NEEDED[scenario]:
        addresses = [site.address for site in sites if any(map(site.matches, pattern.split(" + ")))]
        assert addresses, f"no ordered access matches {pattern!r}"
        result = checker.run(scenario, "all", PREEMPTIONS, *addresses)
        assert result.returncode == FOUND_COUNTEREXAMPLE, f"nothing needs the order of {pattern!r}"


@pytest.mark.parametrize("scenario", NEEDED)
def test_scenario_passes_in_random_orders(checker, scenario, full):
    checker.assert_passes(scenario, "random", 500_000 if full else 2_000)


@pytest.mark.full
@pytest.mark.parametrize("scenario", NEEDED)
def test_scenario_passes_with_a_further_preemption(checker, scenario):
    checker.assert_passes(scenario, "all", PREEMPTIONS + 1)
