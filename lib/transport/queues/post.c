/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests on their way into a QP's queues. */
#include <errno.h>

#include "transport/ah.h"
#include "transport/qp/calls.h"
#include "transport/queues/srq.h"

#define RC (1 << UROCE_QP_RC)
#define CONNECTED (RC | 1 << UROCE_QP_UC)
#define ANY (CONNECTED | 1 << UROCE_QP_UD)
#define ONE_PACKET(opcode) {opcode, opcode, opcode, opcode}
#define PACKETS(operation, with)                                                                   \
	{OP_##operation##_MIDDLE, OP_##operation##_FIRST, OP_##operation##_LAST##with,             \
	 OP_##operation##_ONLY##with}

const struct wr_info wr_table[] = {
	[UROCE_WR_WRITE] = {OPF_WRITE, CONNECTED, UROCE_WC_WRITE, PACKETS(WRITE, )},
	[UROCE_WR_WRITE_WITH_IMM] = {OPF_WRITE, CONNECTED, UROCE_WC_WRITE, PACKETS(WRITE, _IMM)},
	[UROCE_WR_SEND] = {OPF_SEND, ANY, UROCE_WC_SEND, PACKETS(SEND, )},
	[UROCE_WR_SEND_WITH_IMM] = {OPF_SEND, ANY, UROCE_WC_SEND, PACKETS(SEND, _IMM)},
	[UROCE_WR_SEND_WITH_INV] = {OPF_SEND, RC, UROCE_WC_SEND, PACKETS(SEND, _INVALIDATE)},
	[UROCE_WR_READ] = {OPF_READ, RC, UROCE_WC_READ, ONE_PACKET(OP_READ_REQUEST)},
	[UROCE_WR_CMP_SWAP] = {OPF_ATOMIC, RC, UROCE_WC_CMP_SWAP, ONE_PACKET(OP_CMP_SWAP)},
	[UROCE_WR_FETCH_ADD] = {OPF_ATOMIC, RC, UROCE_WC_FETCH_ADD, ONE_PACKET(OP_FETCH_ADD)},
	[UROCE_WR_ATOMIC_WRITE] = {OPF_ATOMIC_WRITE, RC, UROCE_WC_ATOMIC_WRITE,
				   ONE_PACKET(OP_ATOMIC_WRITE)},
	[UROCE_WR_LOCAL_INV] = {0, CONNECTED, UROCE_WC_LOCAL_INV, {0}},
	[UROCE_WR_BIND_MW] = {0, CONNECTED, UROCE_WC_BIND_MW, {0}},
};

/* Returns the list's length in bytes. */
static inline uint64_t copy_sges(struct uroce_sge *to, const struct uroce_sge *from, uint32_t count)
{
	uint64_t length = 0;

	for (uint32_t i = 0; i < count; i++) {
		to[i] = (struct uroce_sge){from[i].addr, from[i].length, from[i].key};
		length += from[i].length;
	}
	return length;
}

/* Returns the length, or -EINVAL. Inline data needs no key, and is the caller's again at once. */
static int64_t copy_inline(const struct uroce_qp *qp, struct send_wqe *wqe,
			   const struct uroce_send_wr *wr)
{
	uint32_t length = 0;

	for (uint32_t i = 0; i < wr->sge_count; i++) {
		const struct uroce_sge *sge = &wr->sges[i];

		if (sge->length > qp->max_inline - length)
			return -EINVAL;
		if (sge->length != 0)
			memcpy((uint8_t *)wqe->sges + length, (const void *)(uintptr_t)sge->addr,
			       sge->length);
		length += sge->length;
	}
	return length;
}

static int prepare_fetch(const struct uroce_qp *qp, struct send_wqe *wqe,
			 const struct uroce_send_wr *wr)
{
	if (qp->attr.max_rd_atomic == 0 && qp_sends(qp))
		return -EINVAL;
	if (wr->opcode == UROCE_WR_ATOMIC_WRITE) {
		wqe->flags |= UROCE_SEND_INLINE;
		wqe->length = sizeof(wr->swap);
		memcpy(wqe->sges, &wr->swap, sizeof(wr->swap));
		return 0;
	}
	if (wqe->flags & UROCE_SEND_INLINE)
		return -EINVAL;
	if (wr->opcode == UROCE_WR_READ)
		return 0;
	if (wqe->length < sizeof(uint64_t))
		return -EINVAL;
	wqe->length = sizeof(uint64_t);
	*wqe_operands(wqe) = wr->opcode == UROCE_WR_FETCH_ADD
				     ? (struct atomic_operands){wr->compare_add, 0}
				     : (struct atomic_operands){wr->swap, wr->compare_add};
	return 0;
}

static int prepare_local(struct send_wqe *wqe, const struct uroce_send_wr *wr)
{
	wqe->length = 0;
	if (wr->opcode != UROCE_WR_BIND_MW)
		return 0;
	if (wr->binding == NULL)
		return -EINVAL;
	memcpy(wqe->sges, wr->binding, sizeof(*wr->binding));
	return 0;
}

/* What only some kinds of request have. */
static inline int prepare(const struct uroce_qp *qp, struct send_wqe *wqe,
			  const struct uroce_send_wr *wr)
{
	if (qp->type == UROCE_QP_UD) {
		wqe->ah = wr->ah;
		wqe->remote_qpn = wr->remote_qpn;
		return wr->ah != NULL && wr->ah->pd == qp->pd && wr->remote_qpn <= QPN_MASK
			       ? 0
			       : -EINVAL;
	}
	if (wqe_fetches(wqe))
		return prepare_fetch(qp, wqe, wr);
	return unlikely(wqe_is_local(wqe)) ? prepare_local(wqe, wr) : 0;
}

/* Fills the entry that lies `ahead` of the queue's head. */
static __rte_always_inline int fill(struct uroce_qp *qp, uint32_t ahead,
				    const struct uroce_send_wr *wr)
{
	struct send_wqe *wqe = work_queue_at(&qp->sq, qp->sq.head + ahead);
	int64_t length;

	if (unlikely(qp->attr.state < UROCE_QP_RTS || wr->opcode >= RTE_DIM(wr_table) ||
		     !(wr_table[wr->opcode].qp_types >> qp->type & 1) ||
		     wr->sge_count > qp->sq.max_sge))
		return -EINVAL;
	if (unlikely(qp->sq.head + ahead - qp->req.polled == qp->sq.depth))
		return -ENOMEM;
	length = wr->flags & UROCE_SEND_INLINE
			 ? copy_inline(qp, wqe, wr)
			 : (int64_t)copy_sges(wqe->sges, wr->sges, wr->sge_count);
	if (unlikely(length < 0 || length > MAX_MESSAGE))
		return -EINVAL;
	wqe->wr_id = wr->wr_id;
	wqe->remote_addr = wr->remote_addr;
	wqe->posted_ns = qp->transport->now;
	wqe->remote_key = wr->remote_key;
	wqe->length = length;
	wqe->imm = wr->imm;
	wqe->opcode = wr->opcode;
	wqe->flags = wr->flags | qp->send_flags;
	wqe->sge_count = wr->sge_count;
	return prepare(qp, wqe, wr);
}

static inline void commit(struct uroce_qp *qp, uint32_t count)
{
	qp->sq.head += count;
	if (unlikely(!qp_sends(qp)))
		qp_flush_sends(qp);
	else
		requester_schedule(qp);
}

int uroce_post_send(struct uroce_qp *qp, const struct uroce_send_wr *wr)
{
	int error = fill(qp, 0, wr);

	if (likely(error == 0))
		commit(qp, 1);
	return error;
}

int uroce_post_sends(struct uroce_qp *qp, const struct uroce_send_wr *wrs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		int error = fill(qp, i, &wrs[i]);

		if (unlikely(error != 0))
			return error;
	}
	commit(qp, count);
	return 0;
}

static inline int post_receive(struct work_queue *queue, uint32_t slots_used,
			       const struct uroce_recv_wr *wr)
{
	struct recv_wqe *wqe = work_queue_at(queue, queue->head);
	uint64_t length;

	if (unlikely(wr->sge_count > queue->max_sge))
		return -EINVAL;
	if (unlikely(slots_used == queue->depth))
		return -ENOMEM;
	length = copy_sges(wqe->sges, wr->sges, wr->sge_count);
	wqe->wr_id = wr->wr_id;
	wqe->length = RTE_MIN(length, (uint64_t)MAX_MESSAGE);
	wqe->sge_count = wr->sge_count;
	queue->head++;
	return 0;
}

int uroce_post_recv(struct uroce_qp *qp, const struct uroce_recv_wr *wr)
{
	int error = unlikely(qp->attr.state == UROCE_QP_RESET || qp->srq != NULL)
			    ? -EINVAL
			    : post_receive(&qp->rq, qp->rq.head - qp->resp.polled, wr);

	if (unlikely(qp->attr.state == UROCE_QP_ERROR))
		qp_flush_receives(qp);
	return error;
}

int uroce_post_srq_recv(struct uroce_srq *srq, const struct uroce_recv_wr *wr)
{
	return post_receive(&srq->queue, srq_slots_used(srq), wr);
}
