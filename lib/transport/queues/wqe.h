/* SPDX-License-Identifier: BSD-3-Clause */
/* Work requests as they wait in a QP's queues. */
#pragma once

#include "memory/access.h"
#include "uroce_limits.h"
#include "uroce_transport.h"
#include "wire/opcode.h"

/* The indices run on, and `mask` finds their place. */
struct work_queue {
	uint8_t *entries;
	uint16_t stride;
	uint16_t mask;
	uint32_t head; /* the next to be posted */
	uint32_t tail; /* the oldest that has not completed */
	uint32_t depth : 24;
	uint32_t max_sge : 8;
};

_Static_assert(MAX_QUEUE_DEPTH - 1 <= UINT16_MAX && MAX_SGE <= UINT8_MAX, "they fit a queue");

struct atomic_operands {
	uint64_t swap_add;
	uint64_t compare;
};

struct send_wqe {
	uint64_t wr_id;
	uint64_t posted_ns;
	union {
		uint64_t remote_addr;
		const struct uroce_ah *ah;
	};
	uint32_t remote_key;
	uint32_t remote_qpn;
	uint32_t length;
	uint32_t imm;
	uint32_t psn; /* this and end_psn are set when its first packet is due */
	uint32_t end_psn;
	uint8_t opcode; /* enum uroce_wr_opcode */
	uint8_t flags;
	uint8_t sge_count;
	/* Inline bytes or a binding take their place, and an atomic's operands follow them. */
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

static inline struct work_queue work_queue_for(uint32_t depth, uint32_t max_sge, size_t entry_size)
{
	return (struct work_queue){
		.stride = RTE_ALIGN_CEIL(entry_size, sizeof(uint64_t)),
		.mask = rte_align32pow2(RTE_MAX(depth, 1U)) - 1,
		.depth = depth,
		.max_sge = max_sge,
	};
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

/* The oldest entry, between queues of one stride. */
static inline void work_queue_move(struct work_queue *to, struct work_queue *from)
{
	memcpy(work_queue_at(to, to->head++), work_queue_at(from, from->tail++), to->stride);
}

static inline struct atomic_operands *wqe_operands(struct send_wqe *wqe)
{
	return (struct atomic_operands *)&wqe->sges[wqe->sge_count];
}

/* A packet's place in its message, as an index. */
static inline unsigned int packet_place(bool first, bool last)
{
	return (unsigned int)first | (unsigned int)last << 1;
}

struct wr_info {
	uint16_t operation; /* one of OPF_OPERATION; 0 if it sends nothing */
	uint8_t qp_types;   /* a bit for each that has it */
	uint8_t wc_opcode;
	uint8_t opcodes[4]; /* by packet_place */
};

extern const struct wr_info wr_table[UROCE_WR_ATOMIC_WRITE + 1];

/* Reads and atomics complete by their own response, never by an ACK. */
static inline bool wqe_fetches(const struct send_wqe *wqe)
{
	return (wr_table[wqe->opcode].operation & OPF_FETCH) != 0;
}

static inline bool wqe_is_local(const struct send_wqe *wqe)
{
	return wr_table[wqe->opcode].operation == 0;
}

static inline bool wqe_takes_receive(const struct send_wqe *wqe)
{
	return wr_table[wqe->opcode].operation == OPF_SEND ||
	       wqe->opcode == UROCE_WR_WRITE_WITH_IMM;
}

/* Loads or stores `request->length` bytes at `offset` in a list that is long enough. `more`: the
 * message goes on. */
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
		/* How much of a receive buffer the message will take is not known. */
		request->reach = request->user == MEMORY_FOR_RECEIVE_QUEUE ? request->length
									   : sge->length - offset;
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
