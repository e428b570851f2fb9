/* SPDX-License-Identifier: BSD-3-Clause */
/* Work queues, and the work queue entries (WQEs) that hold posted requests and receives. */
#pragma once

#include "memory/access.h"
#include "transport/queues/wr_table.h"
#include "uroce_limits.h"

/* A ring whose indices run freely, and are masked on each access. */
struct work_queue {
	uint8_t *entries;
	uint16_t stride;
	uint16_t mask;
	uint32_t head; /* the next to be posted */
	uint32_t tail; /* the oldest that has not completed */
	uint32_t depth : 24;
	uint32_t max_sge : 8;
};

_Static_assert(MAX_QUEUE_DEPTH - 1 <= UINT16_MAX && MAX_SGE <= UINT8_MAX,
	       "the limits fit `mask` and `max_sge`");

struct atomic_operands {
	uint64_t swap_add;
	uint64_t compare;
};

struct send_wqe {
	uint64_t wr_id;
	uint64_t posted_ns;
	union {
		uint64_t remote_addr;
		const struct uroce_ah *ah; /* UD */
	};
	uint32_t remote_key;
	uint32_t remote_qpn; /* UD; or XRC's SRQ */
	uint32_t length;
	uint32_t imm;
	uint32_t psn;	  /* of the first packet; set when that packet is due */
	uint32_t end_psn; /* past the last packet; set with `psn` */
	uint8_t opcode;	  /* enum uroce_wr_opcode */
	uint8_t flags;
	uint8_t sge_count;
	/* Inline data, a binding or a flush's operands replace `sges`. An atomic's follow them. */
	struct uroce_sge sges[];
};

struct recv_wqe {
	uint64_t wr_id;
	uint32_t length;
	uint32_t sge_count;
	struct uroce_sge sges[];
};

static inline void *work_queue_at(const struct work_queue *queue, uint32_t index)
{
	return queue->entries + (size_t)(index & queue->mask) * queue->stride;
}

static inline uint32_t work_queue_count(const struct work_queue *queue)
{
	return queue->head - queue->tail;
}

/* This and the two functions below describe a queue. The caller allocates its `entries`. */
static inline struct work_queue work_queue_for(uint32_t depth, uint32_t max_sge, size_t entry_size)
{
	return (struct work_queue){
		.stride = RTE_ALIGN_CEIL(entry_size, sizeof(uint64_t)),
		.mask = rte_align32pow2(RTE_MAX(depth, 1U)) - 1,
		.depth = depth,
		.max_sge = max_sge,
	};
}

static inline struct work_queue send_queue_for(uint32_t depth, uint32_t max_sge,
					       uint32_t max_inline)
{
	size_t list_size = max_sge * sizeof(struct uroce_sge) + sizeof(struct atomic_operands);
	size_t data_size = RTE_MAX((size_t)max_inline, sizeof(struct uroce_mw_binding));

	return work_queue_for(depth, max_sge,
			      sizeof(struct send_wqe) + RTE_MAX(list_size, data_size));
}

static inline struct work_queue receive_queue_for(uint32_t depth, uint32_t max_sge)
{
	return work_queue_for(depth, max_sge,
			      sizeof(struct recv_wqe) + max_sge * sizeof(struct uroce_sge));
}

static inline size_t work_queue_size(const struct work_queue *queue)
{
	return (size_t)(queue->mask + 1) * queue->stride;
}

/* Moves the oldest entry of `from` to `to`. Both must have the same stride. */
static inline void work_queue_move(struct work_queue *to, struct work_queue *from)
{
	memcpy(work_queue_at(to, to->head++), work_queue_at(from, from->tail++), to->stride);
}

static inline struct atomic_operands *wqe_operands(struct send_wqe *wqe)
{
	return (struct atomic_operands *)&wqe->sges[wqe->sge_count];
}

static inline struct uroce_flush *wqe_flush(struct send_wqe *wqe)
{
	return (struct uroce_flush *)wqe->sges;
}

static inline bool flush_is_valid(struct uroce_flush flush)
{
	return flush.placement != 0 &&
	       !(flush.placement & ~(UROCE_FLUSH_GLOBAL | UROCE_FLUSH_PERSISTENT)) &&
	       flush.selectivity <= UROCE_FLUSH_MR;
}

static inline enum operation wqe_operation(const struct send_wqe *wqe)
{
	return wr_table[wqe->opcode].operation;
}

static inline bool wqe_is_rd_atomic(const struct send_wqe *wqe)
{
	return wr_table[wqe->opcode].rd_atomic;
}

/* Whether the request is a bind or an invalidation, which sends no packet. */
static inline bool wqe_is_local(const struct send_wqe *wqe)
{
	return wqe_operation(wqe) == OPERATION_NONE;
}

static inline bool wqe_consumes_receive(const struct send_wqe *wqe)
{
	return wr_table[wqe->opcode].consumes_receive;
}

/*
 * Loads or stores `request->length` bytes at `offset` in a scatter/gather list, which must be long
 * enough. `more` says that the message goes on, so that the pager maps ahead.
 */
static __rte_always_inline enum memory_result sges_access(const struct uroce_pd *pd,
							  const struct uroce_sge *sge,
							  uint32_t offset, bool more,
							  struct memory_request *request)
{
	for (uint32_t left = request->length; left != 0; sge++) {
		enum memory_result result;

		if (offset >= sge->length) {
			offset -= sge->length;
			continue;
		}
		request->key = sge->key;
		request->addr = sge->addr + offset;
		request->length = RTE_MIN(left, sge->length - offset);
		/* An incoming SEND has no known length, so check only this packet's bytes. */
		if (request->user == MEMORY_FOR_RECEIVE_QUEUE)
			request->resid = request->length;
		else
			request->resid = sge->length - offset;
		request->ahead = more ? sge->length - offset : 0;
		result = memory_access(pd, request);
		if (unlikely(result != MEMORY_DONE))
			return result;
		request->to += request->length;
		left -= request->length;
		offset = 0;
	}
	return MEMORY_DONE;
}

/* sges_access for a request, whose data may be inline. */
static __rte_always_inline enum memory_result wqe_access(const struct uroce_pd *pd,
							 const struct send_wqe *wqe,
							 uint32_t offset,
							 struct memory_request *request)
{
	if (!(wqe->flags & UROCE_SEND_INLINE))
		return sges_access(pd, wqe->sges, offset, true, request);
	memcpy(request->to, (const uint8_t *)wqe->sges + offset, request->length);
	return MEMORY_DONE;
}
