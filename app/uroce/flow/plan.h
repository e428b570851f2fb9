/* SPDX-License-Identifier: BSD-3-Clause */
/* A plan is what both endpoints of a flow must agree on. */
#pragma once

#include "flow.h"
#include "transport/qp/type.h"

struct plan {
	enum flow_op op;
	enum uroce_qp_type type;
	uint32_t pace_kbps;
	enum flow_fault fault;
	bool verify;
	bool odp;
	bool prefetch;
	bool both;
	bool sizes_vary;
	uint16_t source_port;
	uint32_t size; /* of a slot, and of the largest message */
	uint32_t qps;
	uint32_t depth;
	uint64_t buffer;
	/* Message i lies in slot i % slots. With `verify`, no two in flight share a slot. */
	uint64_t slots;
};

/* Makes the plan, and fills in the defaults of `params`. On failure, `error` names the cause. */
int plan_create(struct flow_params *params, struct plan *plan, char error[FLOW_ERROR_LENGTH]);
/* Checks a plan that came from a peer. */
bool plan_is_valid(const struct plan *plan);
/* The engine that runs on an lcore, or -ENOENT. */
int engine_on_lcore(const struct uroce_device *device, int lcore);

static inline bool plan_is_atomic(const struct plan *plan)
{
	return plan->op == FLOW_FETCH_ADD || plan->op == FLOW_CMP_SWAP;
}

static inline bool plan_is_rd_atomic(const struct plan *plan)
{
	return plan->op == FLOW_READ || plan_is_atomic(plan);
}

/* Whether each message consumes a receive at the target. */
static inline bool plan_uses_receives(const struct plan *plan)
{
	return plan->op == FLOW_SEND || plan->op == FLOW_PINGPONG ||
	       (plan->op == FLOW_WRITE && plan->verify);
}

/* Whether only the target can tell how many messages have arrived. */
static inline bool plan_may_lose(const struct plan *plan)
{
	return !qp_type_info(plan->type)->reliable && plan->op != FLOW_PINGPONG;
}

/* The flow label from which the transport derives the plan's UDP source port. */
static inline uint32_t plan_flow_label(const struct plan *plan)
{
	/* A label of 0 means none. Bit 14 prevents that, and is folded into bit 0 of the port. */
	return 1U << 14 | ((plan->source_port & 0x3fffU) ^ 1);
}

/* How much of the buffer will ever be resident. */
static inline uint64_t plan_resident(const struct plan *plan)
{
	return plan->odp && !plan->prefetch ? plan->slots * plan->size : plan->buffer;
}

/* A QP's place in the buffer. QP q has the messages q, q + qps, q + 2 * qps and so on. */
struct cursor {
	uint64_t offset;
	uint64_t sequence; /* the number of messages before it */
};

/* How a cursor advances, in bytes. It is the same for every QP of a flow. */
struct stride {
	uint64_t step;
	uint64_t wrap;
};

static inline struct stride plan_stride(const struct plan *plan)
{
	return (struct stride){plan->qps % plan->slots * plan->size, plan->slots * plan->size};
}

static inline struct cursor plan_cursor(const struct plan *plan, uint32_t qp_index)
{
	return (struct cursor){.offset = qp_index % plan->slots * plan->size};
}

static inline void cursor_advance(struct cursor *cursor, struct stride stride)
{
	cursor->sequence++;
	cursor->offset += stride.step;
	if (cursor->offset >= stride.wrap)
		cursor->offset -= stride.wrap;
}
