/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The ready lists. A QP with responses to send is in its engine's list of responders. A QP with
 * requests to send is in its tx_peer's list, and that tx_peer is in the engine's list of peers.
 */
#pragma once

#include "transport/local/publish.h"

void tx_scheduler_init(struct tx_scheduler *scheduler);

/* Does nothing for a requester that is paused, or has nothing to send. */
static inline void requester_schedule(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	if (req->scheduled || req->retry.pause != PAUSE_NONE ||
	    (req->wqe.next == qp->sq.head && !req->has_lost))
		return;
	req->scheduled = true;
	publish_unsent(qp);
	if (TAILQ_EMPTY(&req->tx.peer->requesters))
		TAILQ_INSERT_TAIL(&qp->transport->tx.peers, req->tx.peer, ready_link);
	TAILQ_INSERT_TAIL(&req->tx.peer->requesters, qp, req.tx.ready_link);
}

static inline void requester_unschedule(struct uroce_qp *qp)
{
	struct tx_peer *peer = qp->req.tx.peer;

	if (!qp->req.scheduled)
		return;
	qp->req.scheduled = false;
	TAILQ_REMOVE(&peer->requesters, qp, req.tx.ready_link);
	if (TAILQ_EMPTY(&peer->requesters))
		TAILQ_REMOVE(&qp->transport->tx.peers, peer, ready_link);
}

/* Leaves the requester unscheduled, and with no packets counted as in flight. */
static inline void requester_set_tx_peer(struct uroce_qp *qp, struct tx_peer *peer)
{
	requester_unschedule(qp);
	inflight_lower(qp->req.tx.peer, &qp->req.tx.inflight, 0);
	qp->req.tx.peer = peer;
}

static inline void responder_schedule(struct uroce_qp *qp)
{
	if (qp->resp.tx.scheduled)
		return;
	qp->resp.tx.scheduled = true;
	publish_owes_response(qp);
	TAILQ_INSERT_TAIL(&qp->transport->tx.responders, qp, resp.ready_link);
}

static inline void responder_unschedule(struct uroce_qp *qp)
{
	if (qp->resp.tx.scheduled)
		TAILQ_REMOVE(&qp->transport->tx.responders, qp, resp.ready_link);
	qp->resp.tx.scheduled = false;
}
