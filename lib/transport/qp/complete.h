/* SPDX-License-Identifier: BSD-3-Clause */
/* Completes a QP's oldest request or receive, and writes the completion to its CQ. */
#pragma once

#include "transport/qp/count.h"
#include "transport/xrc/xrc.h"

/* Returns the entry, or NULL if the CQ has overrun. */
static __rte_always_inline struct cqe *qp_push_completion(struct uroce_qp *qp, struct uroce_cq *cq,
							  uint64_t wr_id, struct uroce_wc outcome)
{
	struct cqe *entry = cq_push(cq, wc_is_solicited(outcome));
	struct uroce_wc *wc;

	if (unlikely(entry == NULL))
		return NULL;
	entry->qp = qp;
	entry->send_end = qp->sq.tail;
	wc = &entry->wc;
	/* Copy field by field: a wide load of `outcome` would wait for the stores that built it. */
	wc->wr_id = wr_id;
	wc->qp_context = qp->context;
	wc->time_ns = qp->transport->now;
	wc->qpn = qp->qpn;
	wc->byte_len = outcome.byte_len;
	wc->imm = outcome.imm;
	wc->source_qpn = outcome.source_qpn;
	wc->status = outcome.status;
	wc->opcode = outcome.opcode;
	wc->flags = outcome.flags;
	wc->ip_version = outcome.ip_version;
	return entry;
}

/* A request that fails has a completion even if it is unsignalled (IBA 10.7.3.1). */
static __rte_always_inline void qp_complete_send(struct uroce_qp *qp, enum uroce_wc_status status)
{
	const struct send_wqe *wqe = work_queue_at(&qp->sq, qp->sq.tail++);

	if (status != UROCE_WC_SUCCESS)
		qp_count(qp, CNT_REQ_CQE_ERROR, 1);
	else if (!(wqe->flags & UROCE_SEND_SIGNALED))
		return;
	qp_push_completion(qp, qp->send_cq, wqe->wr_id,
			   (struct uroce_wc){.byte_len = wqe->length,
					     .status = status,
					     .opcode = wr_table[wqe->opcode].wc_opcode});
}

/* The completion of the receive that `packet` ends. */
static __rte_always_inline struct uroce_wc
packet_completion(const struct packet *packet, enum uroce_wc_opcode opcode, uint32_t length)
{
	struct uroce_wc wc = {.opcode = opcode, .byte_len = length};

	if (packet->flags & OPF_IMMDT) {
		wc.imm = packet_imm(packet);
		wc.flags = UROCE_WC_WITH_IMM;
	} else if (packet->flags & OPF_IETH) {
		wc.imm = packet_invalidate_key(packet);
		wc.flags = UROCE_WC_WITH_INV;
	}
	if (packet->bth->flags & BTH_SOLICITED)
		wc.flags |= UROCE_WC_SOLICITED;
	return wc;
}

static __rte_always_inline void qp_complete_recv(struct uroce_qp *qp, struct uroce_wc wc)
{
	const struct recv_wqe *wqe = work_queue_at(&qp->rq, qp->rq.tail++);
	struct cqe *entry;

	qp_count(qp, wc.status == UROCE_WC_SUCCESS ? CNT_RDMA_RECVS : CNT_RESP_CQE_ERROR, 1);
	entry = qp_push_completion(qp, qp->recv_cq, wqe->wr_id, wc);
	if (unlikely(qp->type.is_target) && entry != NULL) {
		entry->qp = NULL;
		entry->srqn = qp->srq->number;
		entry->wc.qp_context = qp->srq->context;
		entry->wc.qpn = xrc_target_of(qp)->qpn;
	}
}
