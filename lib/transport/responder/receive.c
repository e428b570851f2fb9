/* SPDX-License-Identifier: BSD-3-Clause */
/* The receive that a message lands in. */
#include "transport/qp/calls.h"
#include "transport/queues/srq.h"

void responder_lacks_receive(struct uroce_qp *qp)
{
	qp_count(qp, CNT_OUT_OF_BUFFER, 1);
	if (!qp->resp.remarked)
		qp->resp.remarked = transport_log_ratelimited(
			qp->transport, qp->qpn, "no_receive",
			"a message from %s found no receive buffer, and %s. Post receives sooner",
			qp->type == UROCE_QP_UD ? "a peer" : ADDR_TEXT(&qp->attr.peer),
			qp->type == UROCE_QP_RC ? "has to wait" : "is lost");
}

bool responder_finds_receive(struct uroce_qp *qp)
{
	return likely(work_queue_count(&qp->rq) != 0) ||
	       (qp->srq != NULL && srq_give(qp->srq, &qp->rq));
}

static void fail_receive(struct uroce_qp *qp, enum uroce_wc_status status)
{
	qp_complete_recv(qp, (struct uroce_wc){.status = status, .opcode = UROCE_WC_RECV});
	qp->resp.broken = true;
	qp->resp.told = true;
}

__rte_always_inline enum memory_result receive_store(struct uroce_qp *qp, uint32_t offset,
						     const uint8_t *bytes, uint32_t length,
						     bool more)
{
	const struct recv_wqe *wqe = oldest_receive(qp);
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
		qp_explain(qp, "local_protection", "a receive buffer's local key %#x %s",
			   request.key, request.fault);
		fail_receive(qp, UROCE_WC_LOC_PROT_ERR);
	}
	return result;
}

uint8_t receive_too_small(struct uroce_qp *qp, const struct packet *packet)
{
	const struct recv_wqe *wqe = oldest_receive(qp);
	struct uroce_addr source = ip_source(packet->ip);

	qp_count(qp, CNT_RESP_LOCAL_LENGTH_ERROR, 1);
	qp_explain_request(qp, "receive_too_small",
			   "a message from %s is longer than the receive buffer of %u bytes%s",
			   ADDR_TEXT(&source), wqe->length,
			   qp->type == UROCE_QP_UD ? ", of which the GRH takes 40" : "");
	fail_receive(qp, UROCE_WC_LOC_LEN_ERR);
	/* The sender of an unreliable message would never hear of it, so the QP goes on. */
	qp->resp.broken = qp->type == UROCE_QP_RC;
	return SYNDROME_INVALID_REQUEST;
}
