/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each request that finds no receive LATE_RECEIVE_WAIT_NS to find one. */
#include "transport/responder/late_receive.h"

#include "transport/responder/resp_tx.h"
#include "transport/responder/wait.h"
#include "uroce_times.h"

bool late_receive_should_wait(struct uroce_qp *qp)
{
	uint64_t now = qp->transport->now;
	struct qp_wait *wait;

	if (!qp_queues_requests(qp) || !qp->type.reliable)
		return false;
	if (responder_is_waiting(qp) || !qp_alloc_wait(qp))
		return false;
	wait = qp->wait;
	/* At a request's first try, start its deadline, and tell the peer about the wait. */
	if (wait->late_receive.deadline == 0 || wait->late_receive.psn != qp->resp.expected_psn) {
		wait->late_receive.psn = qp->resp.expected_psn;
		wait->late_receive.deadline = now + LATE_RECEIVE_WAIT_NS;
		resp_tx_schedule_ack(qp);
	}
	wait->late_receive.active = now < wait->late_receive.deadline;
	return wait->late_receive.active;
}
