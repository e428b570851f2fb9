/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared receive queue. Messages to its QPs interleave, so each QP moves a receive into a queue
 * of its own, one deep, when a message begins. From there on nothing differs.
 */
#pragma once

#include "transport/qp/qp.h"

struct uroce_srq {
	struct transport *transport;
	struct uroce_pd *pd;
	struct work_queue queue;
	uint32_t unpolled; /* receives that QPs have taken, and that still occupy their slots */
	uint32_t limit;	   /* 0: not armed */
	uint32_t users;
	void *context;
};

static inline struct uroce_pd *qp_receive_pd(const struct uroce_qp *qp)
{
	return qp->srq != NULL ? qp->srq->pd : qp->pd;
}

static inline uint32_t srq_slots_used(const struct uroce_srq *srq)
{
	return work_queue_count(&srq->queue) + srq->unpolled;
}

/* False if it has none to give. */
bool srq_give(struct uroce_srq *srq, struct work_queue *to);
