# SPDX-License-Identifier: BSD-3-Clause
"""uroce-run --strict and --cap: wrong programs and their right twins, and Debian's programs."""

import json
import re
import shutil
import subprocess

import pytest

from harness import BUILD, SOURCE
from harness.verbs import UROCE_RUN

from .topics import VERBS_API, run_topic

PROGRAMS = {level: BUILD / "test" / "verbs" / "strict" / f"mistakes-{level}"
            for level in ("O0", "O2")}
MISTAKES = PROGRAMS["O2"]
MANUAL = SOURCE / "doc" / "strict.md"
PERFTEST_PORT = 18515
WORDS = ["buffer_changed", "late_receive", "late_listener", "stale_region", "queue_stuck",
         "unacked_events", "leak"]
CAPS = "max_sge=2, MAX_INLINE=8,max_qp=3,max_qp_wr=100,max_mr=4,max_rd_atomic=2,atomics=0,odp=0"
# A program that is told of unacknowledged events leaves their object allocated.
WRONG = {"WRONG": "1", "LSAN_OPTIONS": "detect_leaks=0"}


def expected_findings(word=""):
    """The word, function and line of each FINDING comment."""
    found, function = [], ""
    lines = (SOURCE / "test" / "verbs" / "strict" / "mistakes.c").read_text().splitlines()
    for number, line in enumerate(lines, 1):
        if match := re.match(r"static .*?void (\w+)\(", line):
            function = match[1]
        if match := re.search(rf"/\* FINDING ({word}\w*)", line):
            found.append(f"{match[1]} at {function} (mistakes.c:{number})")
    assert found
    return sorted(found)


def findings(output):
    return sorted(re.findall(r"^uroce0: strict: (.*?): ", output, re.MULTILINE))


def run_wrong(device, option, program, name=None, status=1):
    words = [option, program, "mistakes", *([name] if name else [])]
    output = device.start(*words, **WRONG).wait(status)
    assert re.search(r": \d+ passed, 0 failed", output), output
    return output


def events(device):
    return json.loads(device.stat("-j", "events"))


@pytest.mark.parametrize("word", WORDS)
def test_a_mistake_is_reported_once_with_its_call_site_and_fails_the_run(device, word):
    output = run_wrong(device, "--strict=seed=7", PROGRAMS["O0"], word)
    assert findings(output) == expected_findings(word), output
    assert "--strict found mistakes" in output and "seed=7" in output
    logged = [f"{event['reason']} {event['detail'].split(': ')[0]}" for event in events(device)
              if event["reason"] == word]
    assert sorted(logged) == expected_findings(word)


def test_every_seed_finds_each_mistake(device, full):
    quick = [word for word in WORDS if word != "unacked_events"]
    for seed in range(100 if full else 2):
        for word in quick:
            output = run_wrong(device, f"--strict=seed={seed}", MISTAKES, word)
            assert findings(output) == expected_findings(word), output


@pytest.mark.parametrize("options", [[], ["--frames-only"], ["--net=127.0.0.1"]], ids=" ".join)
def test_no_seed_finds_a_mistake_in_a_right_twin(device, full, options):
    for seed in range(100 if full else 2):
        program = PROGRAMS["O2" if seed % 2 else "O0"]
        output = run_topic(device, f"--strict=seed={seed}", *options, program, "mistakes")
        assert "strict" not in output


def test_a_finding_names_its_objects(device):
    assert re.search(r"QP \d+'s send 0x40 had its 64 bytes at 0x\w+ changed",
                     run_wrong(device, "--strict", MISTAKES, "buffer_changed_of_a_send"))
    assert re.search(r"closed with 1 PD\. The first PD was made at leak_of_a_pd \(mistakes.c:\d+\)",
                     run_wrong(device, "--strict", MISTAKES, "leak_of_a_pd"))


def test_a_stripped_program_gets_an_offset_that_addr2line_takes(device):
    stripped = device.directory / "stripped"
    shutil.copy(MISTAKES, stripped)
    subprocess.run(["strip", stripped], check=True)
    [finding] = findings(run_wrong(device, "--strict", stripped, "leak_of_a_pd"))
    offset = re.fullmatch(r"leak at stripped\+(0x\w+)", finding)[1]
    line = subprocess.check_output(["addr2line", "-se", MISTAKES, offset], text=True).split()[0]
    assert f"leak at leak_of_a_pd ({line})" in expected_findings("leak")


def test_a_word_that_is_named_is_not_reported(device):
    assert not findings(run_wrong(device, "--strict=-LEAK, -queue_stuck", MISTAKES, "leak", 0))
    assert findings(run_wrong(device, "--strict=-queue_stuck", MISTAKES, "leak"))


def test_a_failing_programs_status_stays_and_an_inner_run_is_strict_too(device):
    script = f"{UROCE_RUN} {MISTAKES} mistakes leak; exit $0"
    assert findings(device.start("--strict", "sh", "-c", script, 3, **WRONG).wait(3))
    assert findings(device.start("--strict", "sh", "-c", script, 0, **WRONG).wait(1))
    assert not list(device.directory.glob("uroce-run.*"))


def test_completions_come_at_moments_that_the_seed_chooses(device):
    def polls(*options):
        output = run_topic(device, *options, MISTAKES, "timing", "print_polls")
        return [int(count) for count in re.search("polls:(.*)", output)[1].split()]

    one, other = polls("--strict=seed=1"), polls("--strict=seed=2")
    assert set(polls()) == {1}
    assert len(set(one)) > 2 and one != other


@pytest.mark.parametrize("options, count", [([], 1), (["--strict"], 0),
                                            (["--strict=-extra_event"], 1)])
def test_an_extra_event_is_counted_or_withheld(device, options, count):
    output = run_topic(device, *options, MISTAKES, "timing", "print_event")
    assert f"has event: {count}" in output
    assert device.stats()["forgiven_extra_events"] == count
    assert [event["reason"] for event in events(device)] == ["extra_event"] * count


def test_a_wait_for_a_withheld_event_is_explained(device):
    run_topic(device, MISTAKES, "timing", "block_with")
    assert device.stats()["forgiven_extra_events"] == 1
    device.start("--strict", MISTAKES, "timing", "block_with").await_output(
        "strict: extra_event at block_with_completions_left (timing.c:")


def test_a_held_request_leaves_before_a_sudden_exit(device):
    run_topic(device, "--strict", MISTAKES, "timing", "held_request")


@pytest.mark.parametrize("topic", ["posting", "threads"])
def test_the_verbs_work_as_ever_under_strict(device, topic):
    run_topic(device, "--strict", VERBS_API, topic)


@pytest.mark.parametrize("options", [[], ["--strict"]], ids=" ".join)
def test_caps_are_offered_and_enforced(device, options):
    run_topic(device, *options, "--cap", CAPS, MISTAKES, "caps")


@pytest.mark.parametrize("words, cause", [
    (["--strict=leak"], "To allow this one, write -leak"),
    (["--strict=-leek"], "unknown word 'leek'"),
    (["--strict=seed=x"], "seed"),
    (["--strict", "seed=1"], "after an equals sign"),
    (["--cap", "max_sge=33"], "max_sge"),
    (["--cap", "max_sge=0"], "max_sge"),
    (["--cap", "max_sge"], "max_sge needs a value"),
    (["--cap", "odp=0", "--cap", "odp=1"], "odp is given twice"),
    (["--cap", "max_cq=1"], "unknown key 'max_cq'"),
])
def test_a_wrong_option_is_refused_by_name(device, words, cause):
    [line] = device.start(*words, "true").wait(125).splitlines()
    assert cause in line


def documented_words(program):
    """The words in the row of the manual's table of findings that begins with `program`."""
    [row] = re.findall(rf"^\| {re.escape(program)}.*?\| (.*?) \|", MANUAL.read_text(), re.MULTILINE)
    return re.findall(r"\w+", row)


@pytest.mark.parametrize("words", [
    "ibv_rc_pingpong -g 1 -n 200 -c", "ibv_ud_pingpong -g 1 -n 200 -e",
    "ibv_srq_pingpong -g 1 -n 200", "ib_write_lat -F -n 200 -s 512",
    "ib_read_bw -F -n 200 -b -q 4"])
def test_a_program_of_debians_passes(device, words):
    device.options = ["--strict"]
    assert "strict" not in "".join(device.pair(*words.split(), port=PERFTEST_PORT))


def test_ib_send_bw_has_the_finding_that_the_manual_lists(device):
    words = ["--strict", "ib_send_bw", "-F", "-n", 200]
    server = device.serve(*words, port=PERFTEST_PORT)
    output = device.start(*words, device.address).wait(1)
    server.wait()
    assert re.findall(r"strict: (\w+) at", output) == documented_words("`ib_send_bw`")
    assert "closed with 1 CQ" in output
