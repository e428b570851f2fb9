/* SPDX-License-Identifier: BSD-3-Clause */
/* The way into the error state. */
#include <stdarg.h>
#include <stdio.h>

#include "transport/qp.h"

void qp_explain(struct uroce_qp *qp, const char *reason, const char *format, ...)
{
	va_list arguments;

	if (qp->reason != NULL)
		return;
	qp->reason = reason;
	va_start(arguments, format);
	vsnprintf(qp->detail, sizeof(qp->detail), format, arguments);
	va_end(arguments);
	event_log_add(&qp->transport->shared->events, qp->qpn, reason, qp->detail);
}

void qp_flush(struct uroce_qp *qp)
{
	qp_count(qp, CNT_REQ_CQE_FLUSH_ERROR, work_queue_count(&qp->sq));
	while (work_queue_count(&qp->sq) != 0)
		qp_complete_send(qp, UROCE_WC_WR_FLUSH_ERR);
	qp->req.next = qp->req.fresh = qp->sq.head;
	qp_count(qp, CNT_RESP_CQE_FLUSH_ERROR, work_queue_count(&qp->rq));
	while (work_queue_count(&qp->rq) != 0)
		qp_complete_recv(qp, (struct uroce_wc){.status = UROCE_WC_WR_FLUSH_ERR,
						       .opcode = UROCE_WC_RECV});
}

void qp_fail(struct uroce_qp *qp)
{
	struct uroce_qp_attr attr = qp->attr;

	if (qp->reason != NULL && qp_receives(qp))
		port_count(&qp->transport->port, CNT_RC_BROKEN, 1);
	attr.state = UROCE_QP_ERROR;
	qp_set_attr(qp, &attr);
	qp_halt(qp);
	qp_flush(qp);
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
	qp_complete_send(qp, status);
	qp_fail(qp);
}

void qp_fail_local_access(struct uroce_qp *qp, uint32_t key, const char *fault)
{
	qp_explain(qp, "local_protection", "a request's local key %#x %s", key, fault);
	qp_fail_request(qp, UROCE_WC_LOC_PROT_ERR);
}

void qp_fail_overrun(struct transport *transport)
{
	for (uint32_t slot = 0; slot < transport->slots_end; slot++) {
		struct uroce_qp *qp = transport->qps[slot];

		if (qp == NULL || !qp_receives(qp) ||
		    (!qp->send_cq->overran && !qp->recv_cq->overran))
			continue;
		qp_explain(qp, "cq_overrun",
			   "its completion queue overran. Poll it sooner, or make it deeper");
		qp_fail(qp);
	}
	transport->cq_overran = false;
}
