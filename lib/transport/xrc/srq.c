/* SPDX-License-Identifier: BSD-3-Clause */
/* Numbers an engine's XRC SRQs, and points replicas at the SRQs that their requests name. */
#include "transport/local/publish.h"
#include "transport/qp/error.h"
#include "transport/responder/access.h"
#include "transport/xrc/xrc.h"

int xrc_srq_add(struct uroce_srq *srq, struct uroce_xrcd *xrcd, struct uroce_cq *cq)
{
	struct transport *transport = srq->transport;
	struct transport_xrc *xrc = &transport->xrc;
	uint32_t index = xrc->next_srq;
	unsigned int engine = 0;

	if (xrcd->transport->shared != transport->shared)
		return -EINVAL;
	if (xrc->srq_count == QPN_INDICES - FIRST_QP_INDEX)
		return stats_store_refuse(transport->stats_store, SHORT_OF_XRC_SRQS);
	if (xrc->srqs == NULL)
		xrc->srqs =
			host_alloc(transport->allocator, QPN_INDICES * sizeof(struct uroce_srq *));
	if (xrc->srqs == NULL)
		return -ENOMEM;
	/* As with QPNs, the top bits tell links where to steer, and the low bits are used in turn.
	 */
	while (index < FIRST_QP_INDEX || xrc->srqs[index] != NULL)
		index = (index + 1) % QPN_INDICES;
	xrc->srqs[index] = srq;
	xrc->srq_count++;
	xrc->next_srq = (index + 1) % QPN_INDICES;
	srq->number = transport->qps.qpn_prefix << QPN_INDEX_BITS | index;
	srq->xrcd = xrcd;
	srq->cq = cq;
	cq->users++;
	xrcd->users++;
	if (!atomic_compare_exchange_strong(&xrcd->srq_engine, &engine, 1 + transport->index) &&
	    engine != 1 + transport->index)
		xrcd->is_spread = true;
	return 0;
}

void xrc_srq_remove(struct uroce_srq *srq)
{
	struct transport_xrc *xrc = &srq->transport->xrc;

	for (struct xrc_target *target = TAILQ_FIRST(&xrc->target_list); srq->users != 0;
	     target = TAILQ_NEXT(target, link))
		if (xrc_target_qp(target)->srq == srq)
			xrc_leave_srq(xrc_target_qp(target));
	if (srq->unpolled != 0)
		cq_purge_xrc(srq->cq, srq->number);
	xrc->srqs[srq->number % QPN_INDICES] = NULL;
	xrc->srq_count--;
	srq->cq->users--;
	srq->xrcd->users--;
}

/* Publishing the change also ends direct accesses through the old SRQ's PD. */
static void set_srq(struct uroce_qp *qp, struct uroce_srq *srq)
{
	if (qp->srq != NULL) {
		qp->srq->unpolled -= work_queue_count(&qp->rq);
		qp->srq->users--;
	}
	qp->rq.tail = qp->rq.head;
	qp->srq = srq;
	qp->pd = srq != NULL ? srq->pd : NULL;
	qp->recv_cq = srq != NULL ? srq->cq : NULL;
	if (srq != NULL) {
		qp->rq.stride = srq->queue.stride;
		srq->users++;
	}
	publish_attrs(qp);
}

void xrc_leave_srq(struct uroce_qp *qp)
{
	if (qp->srq != NULL)
		set_srq(qp, NULL);
}

uint8_t xrc_switch_srq(struct uroce_qp *qp, uint32_t srqn)
{
	struct uroce_srq *srq = xrc_find_srq(qp, srqn);

	/* The QP has lost a completion. It keeps that CQ, so that the end of this step fails it. */
	if (qp->recv_cq != NULL && qp->recv_cq->overran)
		return REQUEST_MUST_WAIT;
	if (srq == NULL) {
		qp_set_reason(qp, REASON_UNKNOWN_SRQ,
			      "%s sends to SRQ %u, which is not in the XRC domain of QP %u. It may "
			      "be gone, or of another file",
			      ADDR_TEXT(&qp->attr.peer), srqn, xrc_target_of(qp)->qpn);
		return SYNDROME_INVALID_REQUEST;
	}
	/* The CQ's overrun may have come before this QP had anything to do with it. */
	if (srq->cq->overran)
		qp->transport->cq_overran = true;
	if (qp->resp.message.operation != OPERATION_NONE || work_queue_count(&qp->rq) != 0 ||
	    xrc_target_of(qp)->is_in_other_message)
		return refuse_invalid_request(qp, "one message names two SRQs");
	set_srq(qp, srq);
	return REQUEST_OK;
}
