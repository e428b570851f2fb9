/* SPDX-License-Identifier: BSD-3-Clause */
/* A QP's places in the lists of those that have something to send. */
#pragma once

#include "transport/qp/qp.h"

static inline void requester_schedule(struct uroce_qp *qp)
{
	struct requester *req = &qp->req;

	if (req->scheduled || req->pause != PAUSE_NONE || req->next == qp->sq.head)
		return;
	req->scheduled = true;
	if (TAILQ_EMPTY(&req->route->requesters))
		TAILQ_INSERT_TAIL(&qp->transport->turns, req->route, turn);
	TAILQ_INSERT_TAIL(&req->route->requesters, qp, req.turn);
}

static inline void requester_unschedule(struct uroce_qp *qp)
{
	struct route *route = qp->req.route;

	if (!qp->req.scheduled)
		return;
	qp->req.scheduled = false;
	TAILQ_REMOVE(&route->requesters, qp, req.turn);
	if (TAILQ_EMPTY(&route->requesters))
		TAILQ_REMOVE(&qp->transport->turns, route, turn);
}

/* The caller schedules it again. */
static inline void requester_take_route(struct uroce_qp *qp, struct route *route)
{
	requester_unschedule(qp);
	flight_land(qp->req.route, &qp->req.flight, 0);
	qp->req.route = route;
}

static inline void reply_schedule(struct uroce_qp *qp)
{
	if (qp->resp.scheduled)
		return;
	qp->resp.scheduled = true;
	TAILQ_INSERT_TAIL(&qp->transport->responders, qp, resp.turn);
}

static inline void reply_unschedule(struct uroce_qp *qp)
{
	if (qp->resp.scheduled)
		TAILQ_REMOVE(&qp->transport->responders, qp, resp.turn);
	qp->resp.scheduled = false;
}
