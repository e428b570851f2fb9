# SPDX-License-Identifier: BSD-3-Clause
"""Rejected connections, RNR NAKs and bad keys, against Linux's Soft-RoCE.

The two peer programs check data and completions, and these tests check the counters and the wire.
"""

import pytest

from .checks import REJ, REQ, SIDES, RunResult, check_counters_agree, check_wire
from .exchange import Plan, run_plan
from .link import OTHER

pytestmark = pytest.mark.full("linux-image-6.12-amd64")

# As in peer/reliable.c.
LATE_RECEIVES = 3
NAKS_PER_LATE_RECEIVE = 3


@pytest.fixture(params=[False, True], ids=["port", "udp"])
def run(request, guest, tmp_path):
    """Runs a scenario in which one side has every role, and checks the counters and the wire."""
    def run_and_check(scenario, side, writes_with_immediate=0):
        plan = Plan((scenario,), side, side, side, over_udp=request.param)
        result = RunResult(run_plan(guest, plan, tmp_path))
        check_counters_agree(result, writes_with_immediate)
        check_wire(result)
        return result

    return run_and_check


def our_syndromes(result):
    return [packet.syndrome for packet in result.packets("uroce")]


@pytest.mark.parametrize("connector", SIDES, ids="{}_connects".format)
def test_a_request_that_nobody_listens_for_is_rejected(run, connector):
    result = run("no-listener", connector)

    assert result.cm_messages() == {REQ if connector == "uroce" else REJ}
    assert result.ours["sent_pkts"] == result.ours["rcvd_pkts"]


@pytest.mark.parametrize("requester", SIDES, ids="{}_requests".format)
def test_a_late_receive_draws_rnr_naks_and_then_takes_the_message(run, requester):
    result = run("late-receive", requester, writes_with_immediate=1)

    increases = result.outcome.increases
    assert increases[requester]["rcvd_rnr_err"] >= LATE_RECEIVES * NAKS_PER_LATE_RECEIVE
    assert increases[OTHER[requester]]["rcvd_rnr_err"] == 0
    assert result.ours["local_ack_timeout_err"] == 0
    rnr_nak_with_timer_20 = 0x20 | 20
    naks = our_syndromes(result).count(rnr_nak_with_timer_20)
    assert naks == result.theirs["rcvd_rnr_err"]


@pytest.mark.parametrize("operation", ["write", "read", "atomic"])
@pytest.mark.parametrize("requester", SIDES, ids="{}_requests".format)
def test_a_bad_key_fails_the_request_and_touches_no_memory(run, requester, operation):
    result = run(f"bad-key-{operation}", requester)

    ours = result.ours
    remote_access_nak = 0x62
    assert ours["req_remote_access_errors"] == (1 if requester == "uroce" else 0)
    assert ours["resp_remote_access_errors"] == (1 if requester == "rxe" else 0)
    assert our_syndromes(result).count(remote_access_nak) == ours["resp_remote_access_errors"]
    assert ours[f"rx_{operation}_requests"] == 0
