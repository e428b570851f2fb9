/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks work requests and receives, and copies them into their queues. */
#include "transport/queues/post.h"

#include <errno.h>

#include "transport/ah.h"
#include "transport/qp/error.h"
#include "transport/queues/srq.h"
#include "transport/tx/scheduler.h"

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

/* Copies the data itself into the WQE, so it needs no key. Returns its length, or -EINVAL. */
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

static inline int fill_datagram(const struct uroce_qp *qp, struct send_wqe *wqe,
				const struct uroce_send_wr *wr)
{
	if (wr->ah == NULL || wr->ah->pd != qp->pd || wr->remote_qpn > QPN_MASK)
		return -EINVAL;
	wqe->ah = wr->ah;
	wqe->remote_qpn = wr->remote_qpn;
	return 0;
}

static inline int fill_atomic(struct send_wqe *wqe, uint64_t swap_add, uint64_t compare)
{
	if ((wqe->flags & UROCE_SEND_INLINE) || wqe->length < sizeof(uint64_t))
		return -EINVAL;
	wqe->length = sizeof(uint64_t);
	*wqe_operands(wqe) = (struct atomic_operands){.swap_add = swap_add, .compare = compare};
	return 0;
}

/* Checks and copies the fields that only some opcodes have. */
static inline int fill_opcode_fields(const struct uroce_qp *qp, struct send_wqe *wqe,
				     const struct uroce_send_wr *wr)
{
	if (wqe_is_rd_atomic(wqe) && qp->attr.max_rd_atomic == 0 && qp_can_send(qp))
		return -EINVAL;
	switch (wr->opcode) {
	case UROCE_WR_WRITE:
	case UROCE_WR_WRITE_WITH_IMM:
	case UROCE_WR_SEND:
	case UROCE_WR_SEND_WITH_IMM:
	case UROCE_WR_SEND_WITH_INV:
		return 0;
	case UROCE_WR_READ:
		return wqe->flags & UROCE_SEND_INLINE ? -EINVAL : 0;
	case UROCE_WR_CMP_SWAP:
		return fill_atomic(wqe, wr->swap, wr->compare_add);
	case UROCE_WR_FETCH_ADD:
		return fill_atomic(wqe, wr->compare_add, 0);
	case UROCE_WR_ATOMIC_WRITE:
		wqe->flags |= UROCE_SEND_INLINE;
		wqe->length = sizeof(wr->swap);
		memcpy(wqe->sges, &wr->swap, sizeof(wr->swap));
		return 0;
	case UROCE_WR_FLUSH:
		wqe->length = 0;
		wqe->sge_count = 0;
		*wqe_flush(wqe) = wr->flush;
		return flush_is_valid(wr->flush) ? 0 : -EINVAL;
	case UROCE_WR_LOCAL_INV:
		wqe->length = 0;
		return 0;
	case UROCE_WR_BIND_MW:
		if (wr->binding == NULL)
			return -EINVAL;
		wqe->length = 0;
		memcpy(wqe->sges, wr->binding, sizeof(*wr->binding));
		return 0;
	}
	return -EINVAL;
}

static inline bool type_allows(const struct uroce_qp *qp, enum uroce_wr_opcode opcode)
{
	return opcode < WR_OPCODES && (qp_types[qp->type.id].wr_opcodes & 1U << opcode) != 0;
}

/* Fills the WQE that lies `ahead` entries past the send queue's head, but does not post it. */
static __rte_always_inline int fill_send_wqe(struct uroce_qp *qp, uint32_t ahead,
					     const struct uroce_send_wr *wr)
{
	struct send_wqe *wqe = work_queue_at(&qp->sq, qp->sq.head + ahead);
	int64_t length;

	if (unlikely(qp->attr.state < UROCE_QP_RTS || !type_allows(qp, wr->opcode) ||
		     wr->sge_count > qp->sq.max_sge))
		return -EINVAL;
	if (unlikely(qp->sq.head + ahead - qp->req.wqe.polled == qp->sq.depth))
		return -ENOMEM;
	if (wr->flags & UROCE_SEND_INLINE)
		length = copy_inline(qp, wqe, wr);
	else
		length = (int64_t)copy_sges(wqe->sges, wr->sges, wr->sge_count);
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
	if (qp->type.datagram)
		return fill_datagram(qp, wqe, wr);
	if (unlikely(qp->type.is_initiator)) {
		if (wr->remote_srqn > QPN_MASK)
			return -EINVAL;
		wqe->remote_qpn = wr->remote_srqn;
	}
	/* The four plain WRITEs and SENDs have no further fields, and skip the switch for speed. */
	if (likely(wr->opcode <= UROCE_WR_SEND_WITH_IMM))
		return 0;
	return fill_opcode_fields(qp, wqe, wr);
}

/* Posts `count` filled WQEs. In SQE and ERROR they are flushed at once. */
static inline void commit_sends(struct uroce_qp *qp, uint32_t count)
{
	qp->sq.head += count;
	if (unlikely(!qp_can_send(qp)))
		qp_flush_sends(qp);
	else
		requester_schedule(qp);
}

int uroce_post_send(struct uroce_qp *qp, const struct uroce_send_wr *wr)
{
	int error = fill_send_wqe(qp, 0, wr);

	if (likely(error == 0))
		commit_sends(qp, 1);
	return error;
}

static __rte_always_inline int fill_send_wqes(struct uroce_qp *qp, uint32_t ahead,
					      const struct uroce_send_wr *wrs, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		int error = fill_send_wqe(qp, ahead + i, &wrs[i]);

		if (unlikely(error != 0))
			return error;
	}
	return 0;
}

int uroce_post_sends(struct uroce_qp *qp, const struct uroce_send_wr *wrs, unsigned int count)
{
	int error = fill_send_wqes(qp, 0, wrs, count);

	if (likely(error == 0))
		commit_sends(qp, count);
	return error;
}

int qp_stage_sends(struct uroce_qp *qp, uint32_t staged, const struct uroce_send_wr *wrs,
		   unsigned int count)
{
	return fill_send_wqes(qp, staged, wrs, count);
}

void qp_commit_sends(struct uroce_qp *qp, uint32_t count)
{
	commit_sends(qp, count);
}

bool request_buffer_crc(const struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t *crc)
{
	struct transport *transport = qp->transport;
	bool is_read = true;

	*crc = 0;
	memory_enter(transport->memory, transport->index);
	for (unsigned int i = 0; i < wqe->sge_count && is_read; i++)
		is_read = wqe->sges[i].length == 0 ||
			  memory_crc(qp->pd, wqe->sges[i].key, wqe->sges[i].addr,
				     wqe->sges[i].length, crc);
	memory_leave(transport->memory, transport->index);
	return is_read;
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
	int error = -EINVAL;

	if (likely(qp->attr.state != UROCE_QP_RESET && qp->srq == NULL &&
		   qp->type.opcode_base != OP_XRC))
		error = post_receive(&qp->rq, qp->rq.head - qp->resp.polled, wr);
	if (unlikely(qp->attr.state == UROCE_QP_ERROR))
		qp_flush_receives(qp);
	return error;
}

int uroce_post_srq_recv(struct uroce_srq *srq, const struct uroce_recv_wr *wr)
{
	return post_receive(&srq->queue, srq_slots_used(srq), wr);
}
