/* SPDX-License-Identifier: BSD-3-Clause */
/* Finds the receive for a message, stores into it, and fails it. */
#include "transport/responder/receive.h"

#include "transport/qp/complete.h"
#include "transport/qp/error.h"
#include "transport/queues/srq.h"

bool receive_acquire(struct uroce_qp *qp)
{
	if (likely(work_queue_count(&qp->rq) != 0))
		return true;
	return qp->srq != NULL && srq_move_receive(qp->srq, &qp->rq);
}

void receive_report_missing(struct uroce_qp *qp)
{
	qp_count(qp, CNT_OUT_OF_BUFFER, 1);
	if (qp->resp.no_receive_logged)
		return;
	qp->resp.no_receive_logged = transport_log_ratelimited(
		qp->transport, qp->qpn, REASON_NO_RECEIVE,
		"a message from %s found no receive buffer, and %s. Post receives sooner",
		qp->type.datagram ? "a peer" : ADDR_TEXT(&qp->attr.peer),
		qp->type.reliable ? "has to wait" : "is lost");
}

static void fail_receive(struct uroce_qp *qp, enum uroce_wc_status status, bool is_fatal)
{
	qp_complete_recv(qp, (struct uroce_wc){.status = status, .opcode = UROCE_WC_RECV});
	qp->resp.fatal_error = is_fatal;
	qp->resp.error_in_cq = true;
}

__rte_always_inline enum memory_result receive_store(struct uroce_qp *qp, uint32_t offset,
						     const uint8_t *bytes, uint32_t length,
						     bool more)
{
	const struct recv_wqe *wqe = qp_oldest_receive(qp);
	struct memory_request request = {
		.op = MEMORY_STORE,
		.user = MEMORY_FOR_RECEIVE_QUEUE,
		.waiter = &qp->waiter,
		.length = length,
		.from = bytes,
	};
	enum memory_result result =
		sges_access(qp_receive_pd(qp), wqe->sges, offset, more, &request);

	if (unlikely(result == MEMORY_FAULT)) {
		qp_set_reason(qp, REASON_LOCAL_PROTECTION, "a receive buffer's local key %#x %s",
			      request.key, request.why);
		fail_receive(qp, UROCE_WC_LOC_PROT_ERR, true);
	}
	return result;
}

uint8_t receive_fail_too_small(struct uroce_qp *qp, const struct packet *packet)
{
	struct uroce_addr source = ip_source(packet->ip);

	qp_count(qp, CNT_RESP_LOCAL_LENGTH_ERROR, 1);
	qp_explain_refusal(qp, REASON_RECEIVE_TOO_SMALL,
			   "a message from %s is longer than the receive buffer of %u bytes%s",
			   ADDR_TEXT(&source), qp_oldest_receive(qp)->length,
			   qp->type.datagram ? ", of which the GRH takes 40" : "");
	/* The sender of an unreliable message never learns of the error, so such a QP goes on. */
	fail_receive(qp, UROCE_WC_LOC_LEN_ERR, qp->type.reliable);
	return SYNDROME_INVALID_REQUEST;
}
