/* SPDX-License-Identifier: BSD-3-Clause */
/* The way into the error state. */
#include <stdarg.h>
#include <stdio.h>

#include "transport/qp/calls.h"

void qp_explain(struct uroce_qp *qp, const char *reason, const char *format, ...)
{
	char detail[UROCE_DETAIL_LENGTH] = "";
	va_list arguments;

	if (qp->reason != NULL)
		return;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	event_log_add(qp->transport, qp->qpn, reason, detail);
	qp->reason = reason;
	qp->detail = host_alloc(qp->transport->allocator, sizeof(detail));
	if (qp->detail != NULL)
		memcpy(qp->detail, detail, sizeof(detail));
}

void qp_forget_reason(struct uroce_qp *qp)
{
	host_free(qp->transport->allocator, qp->detail);
	qp->detail = NULL;
	qp->reason = NULL;
}

void qp_explain_request(struct uroce_qp *qp, const char *reason, const char *format, ...)
{
	char detail[UROCE_DETAIL_LENGTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	if (qp->type == UROCE_QP_RC)
		qp_explain(qp, reason, "%s", detail);
	else
		transport_log_ratelimited(qp->transport, qp->qpn, reason, "%s", detail);
}

void qp_flush_sends(struct uroce_qp *qp)
{
	qp_count(qp, CNT_REQ_CQE_FLUSH_ERROR, work_queue_count(&qp->sq));
	while (work_queue_count(&qp->sq) != 0)
		qp_complete_send(qp, UROCE_WC_WR_FLUSH_ERR);
	qp->req.next = qp->req.fresh = qp->sq.head;
	qp->req.locals = 0;
	qp->req.draining = false;
}

void qp_flush_receives(struct uroce_qp *qp)
{
	qp_count(qp, CNT_RESP_CQE_FLUSH_ERROR, work_queue_count(&qp->rq));
	while (work_queue_count(&qp->rq) != 0)
		qp_complete_recv(qp, (struct uroce_wc){.status = UROCE_WC_WR_FLUSH_ERR,
						       .opcode = UROCE_WC_RECV});
}

void qp_fail(struct uroce_qp *qp)
{
	struct uroce_qp_attr attr = qp->attr;
	bool is_news = attr.state != UROCE_QP_ERROR;

	if (qp->reason != NULL && qp_receives(qp) && qp->type == UROCE_QP_RC)
		port_count(&qp->transport->port, CNT_RC_BROKEN, 1);
	attr.state = UROCE_QP_ERROR;
	qp_set_attr(qp, &attr);
	qp_halt(qp);
	qp_flush_sends(qp);
	qp_flush_receives(qp);
	if (qp->srq != NULL && is_news)
		qp_announce(qp, UROCE_ASYNC_LAST_WQE_REACHED);
}

void uroce_qp_abort(struct uroce_qp *qp, const char *reason, const char *detail)
{
	if (qp->attr.state == UROCE_QP_ERROR)
		return;
	qp_explain(qp, reason, "%s", detail);
	qp_fail(qp);
}

void qp_fail_request(struct uroce_qp *qp, enum uroce_wc_status status)
{
	struct uroce_qp_attr attr = qp->attr;

	qp_complete_send(qp, status);
	if (qp->type == UROCE_QP_RC) {
		qp_fail(qp);
		return;
	}
	attr.state = UROCE_QP_SQE;
	qp_set_attr(qp, &attr);
	requester_unschedule(qp);
	qp_flush_sends(qp);
	qp->req.unacked = qp->req.sent_end = qp->req.psn;
}

void qp_fail_local_access(struct uroce_qp *qp, uint32_t key, const char *fault)
{
	qp_explain(qp, "local_protection", "a request's local key %#x %s", key, fault);
	qp_fail_request(qp, UROCE_WC_LOC_PROT_ERR);
}

static void announce_overrun(struct uroce_cq *cq)
{
	if (cq->overran && !cq->announced)
		transport_raise_event(cq->transport, UROCE_ASYNC_CQ_ERR, cq, cq->context);
	cq->announced = cq->overran;
}

void qp_fail_overrun(struct transport *transport)
{
	for (uint32_t slot = 0; slot < transport->slots_end; slot++) {
		struct uroce_qp *qp = transport->qps[slot];

		if (qp == NULL)
			continue;
		announce_overrun(qp->send_cq);
		announce_overrun(qp->recv_cq);
		if (!qp_receives(qp) || (!qp->send_cq->overran && !qp->recv_cq->overran))
			continue;
		qp_announce(qp, UROCE_ASYNC_QP_FATAL);
		qp_explain(qp, "cq_overrun",
			   "its completion queue overran. Poll it sooner, or make it deeper");
		qp_fail(qp);
		announce_overrun(qp->send_cq);
		announce_overrun(qp->recv_cq);
	}
	transport->cq_overran = false;
}
