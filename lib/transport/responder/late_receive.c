/* SPDX-License-Identifier: BSD-3-Clause */
/* Gives each request that finds no receive LATE_RECEIVE_WAIT_NS to find one. */
#include "transport/responder/late_receive.h"

#include "transport/local/peers.h"
#include "transport/queues/srq.h"
#include "transport/responder/resp_tx.h"
#include "transport/responder/wait.h"
#include "uroce_times.h"

/* A local sender publishes how many RNR NAKs make it give up. */
static void count_nak(struct uroce_qp *qp)
{
	const struct published_qp *sender =
		qp->published != NULL ? local_peer_qp(qp->transport, qp->attr.peer_qpn) : NULL;
	struct qp_wait *wait;

	if (sender == NULL || sender->fatal_rnr_naks == 0 || !qp_alloc_wait(qp))
		return;
	wait = qp->wait;
	if (wait->late_receive.psn != qp->resp.expected_psn)
		wait->late_receive.naks = 0;
	wait->late_receive.psn = qp->resp.expected_psn;
	if (++wait->late_receive.naks != sender->fatal_rnr_naks)
		return;
	if (qp->srq != NULL)
		qp->srq->failed_sender = qp->attr.peer_qpn;
	else
		wait->late_receive.failed_sender = qp->attr.peer_qpn;
}

uint32_t late_receive_take_failed_sender(struct uroce_qp *qp, struct uroce_srq *srq)
{
	uint32_t *place;
	uint32_t sender;

	if (qp != NULL && qp->wait == NULL)
		return 0;
	place = qp != NULL ? &qp->wait->late_receive.failed_sender : &srq->failed_sender;
	sender = *place;
	*place = 0;
	return sender;
}

bool late_receive_should_wait(struct uroce_qp *qp)
{
	const struct transport_observer *observer = qp->transport->observer;
	uint64_t now = qp->transport->now;
	struct qp_wait *wait;

	if (!qp_queues_requests(qp) || !qp->type.reliable)
		return false;
	if (observer != NULL && observer->refuses_late_receives) {
		count_nak(qp);
		return false;
	}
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
