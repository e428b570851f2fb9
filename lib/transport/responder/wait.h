/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A responder that can't execute a request yet, because pages are missing (qp/page_faults.h), a
 * receive is late (late_receive.h), or a flush is under way (flush.h).
 *
 * The responder queues the peer's packets, which costs the peer no RNR retry and no round trip. It
 * sends an RNR NAK only if it would queue too many packets, or for too long.
 */
#pragma once

#include "transport/qp/wait.h"

/* Queues a packet that must wait, or that follows a queued packet, and begins a wait. */
void responder_queue_packet(struct uroce_qp *qp, const struct packet *packet);
/* Starts the wait's timer, unless it runs. Returns false if there is no memory to wait with. */
bool responder_begin_wait(struct uroce_qp *qp);
/* Ends the wait, and executes the queued packets until one has to wait again. */
void responder_resume(struct uroce_qp *qp);
/* Stops the timer, and drops the queued packets with no NAK. */
void responder_cancel_wait(struct uroce_qp *qp);
void responder_wait_expired(struct timer *timer);

static inline bool responder_is_waiting(const struct uroce_qp *qp)
{
	return qp->wait != NULL && qp->wait->timer.deadline != 0;
}

/*
 * Whether ACKs carry a credit count of 0 for now. On a link with `queues_requests`, that count
 * tells the peer that its request is queued, and not to time out: see retry_on_responder_wait.
 */
static inline bool responder_reports_wait(const struct uroce_qp *qp)
{
	return qp->resp.queued_count != 0 && qp_queues_requests(qp) && qp->type.reliable;
}
