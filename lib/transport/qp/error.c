/* SPDX-License-Identifier: BSD-3-Clause */
/* Records why a QP fails, moves it to ERROR or SQE, and flushes its queues. */
#include "transport/qp/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "transport/qp/complete.h"
#include "transport/tx/scheduler.h"

void qp_set_reason(struct uroce_qp *qp, const char *reason, const char *format, ...)
{
	enum log_level level =
		strcmp(reason, REASON_DISCONNECTED) == 0 ? LOG_LEVEL_INFO : LOG_LEVEL_WARNING;
	char detail[UROCE_DETAIL_LENGTH] = "";
	va_list arguments;

	if (qp->failure.reason != NULL)
		return;
	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	event_log_add(qp->transport, LOG_PART_TRANSPORT, level, qp->qpn, reason, detail);
	qp->failure.reason = reason;
	qp->failure.detail = host_alloc(qp->transport->allocator, sizeof(detail));
	if (qp->failure.detail != NULL)
		memcpy(qp->failure.detail, detail, sizeof(detail));
}

void qp_explain_refusal(struct uroce_qp *qp, const char *reason, const char *format, ...)
{
	char detail[UROCE_DETAIL_LENGTH];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(detail, sizeof(detail), format, arguments);
	va_end(arguments);
	if (qp->type.reliable)
		qp_set_reason(qp, reason, "%s", detail);
	else
		transport_log_ratelimited(qp->transport, qp->qpn, reason, "%s", detail);
}

void qp_clear_reason(struct uroce_qp *qp)
{
	host_free(qp->transport->allocator, qp->failure.detail);
	qp->failure.detail = NULL;
	qp->failure.reason = NULL;
}

void qp_flush_sends(struct uroce_qp *qp)
{
	qp_count(qp, CNT_REQ_CQE_FLUSH_ERROR, work_queue_count(&qp->sq));
	while (work_queue_count(&qp->sq) != 0)
		qp_complete_send(qp, UROCE_WC_WR_FLUSH_ERR);
	qp->req.wqe.next = qp->sq.head;
	qp->req.wqe.unstarted = qp->sq.head;
	qp->req.local_ops_done = 0;
	qp->req.draining = false;
}

void qp_flush_receives(struct uroce_qp *qp)
{
	qp_count(qp, CNT_RESP_CQE_FLUSH_ERROR, work_queue_count(&qp->rq));
	while (work_queue_count(&qp->rq) != 0)
		qp_complete_recv(qp, (struct uroce_wc){.status = UROCE_WC_WR_FLUSH_ERR,
						       .opcode = UROCE_WC_RECV});
}

static void set_state(struct uroce_qp *qp, enum uroce_qp_state state)
{
	struct uroce_qp_attr attr = qp->attr;

	attr.state = state;
	qp_set_attr(qp, &attr);
}

void qp_fail(struct uroce_qp *qp)
{
	bool was_in_error = qp->attr.state == UROCE_QP_ERROR;

	/* A QP that its program moves to ERROR has no reason, and does not count as broken. */
	if (qp->failure.reason != NULL && qp_can_receive(qp) && qp->type.reliable)
		port_count(&qp->transport->port, CNT_RC_BROKEN, 1);
	set_state(qp, UROCE_QP_ERROR);
	qp_halt(qp);
	qp_flush_sends(qp);
	qp_flush_receives(qp);
	if (qp->srq != NULL && !qp->type.is_target && !was_in_error)
		qp_raise_event(qp, UROCE_ASYNC_LAST_WQE_REACHED);
}

void uroce_qp_abort(struct uroce_qp *qp, const char *reason, const char *detail)
{
	if (qp->attr.state == UROCE_QP_ERROR)
		return;
	qp_set_reason(qp, reason, "%s", detail);
	qp_fail(qp);
}

void qp_fail_request(struct uroce_qp *qp, enum uroce_wc_status status)
{
	qp_complete_send(qp, status);
	if (qp->type.reliable) {
		qp_fail(qp);
		return;
	}
	set_state(qp, UROCE_QP_SQE);
	requester_unschedule(qp);
	qp_flush_sends(qp);
	qp->req.psn.unacked = qp->req.psn.next;
	qp->req.psn.sent_end = qp->req.psn.next;
}

void qp_fail_local_access(struct uroce_qp *qp, uint32_t key, const char *fault)
{
	qp_set_reason(qp, REASON_LOCAL_PROTECTION, "a request's local key %#x %s", key, fault);
	qp_fail_request(qp, UROCE_WC_LOC_PROT_ERR);
}

/* An XRC target may lack either CQ. */
static bool has_overrun(const struct uroce_cq *cq)
{
	return cq != NULL && cq->overran;
}

static void raise_overrun_once(struct uroce_cq *cq)
{
	if (!has_overrun(cq) || cq->overrun_raised)
		return;
	transport_raise_event(cq->transport, UROCE_ASYNC_CQ_ERR, cq, cq->context);
	cq->overrun_raised = true;
}

void qp_fail_on_overrun_cqs(struct transport *transport)
{
	for (uint32_t slot = 0; slot < transport->qps.end; slot++) {
		struct uroce_qp *qp = transport->qps.by_index[slot];

		if (qp == NULL)
			continue;
		raise_overrun_once(qp->send_cq);
		raise_overrun_once(qp->recv_cq);
		if (!qp_can_receive(qp) || (!has_overrun(qp->send_cq) && !has_overrun(qp->recv_cq)))
			continue;
		qp_raise_event(qp, UROCE_ASYNC_QP_FATAL);
		qp_set_reason(qp, REASON_CQ_OVERRUN,
			      "its completion queue overran. Poll it sooner, or make it deeper");
		qp_fail(qp);
		/* The flush may have overrun the QP's other CQ. */
		raise_overrun_once(qp->send_cq);
		raise_overrun_once(qp->recv_cq);
	}
	transport->cq_overran = false;
}
