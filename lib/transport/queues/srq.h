/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A shared receive queue. Messages to its QPs interleave. So when a message begins, its QP moves a
 * receive into its own receive queue, which is one deep, and goes on like a QP without an SRQ.
 */
#pragma once

#include "transport/qp/qp.h"

struct uroce_srq {
	struct transport *transport;
	struct uroce_pd *pd;
	struct work_queue queue;
	uint32_t unpolled; /* receives that QPs have taken, whose slots are not free until polled */
	uint32_t limit;	   /* 0: not armed */
	uint32_t users;
	uint32_t failed_sender; /* for responder/late_receive.c */
	void *context;
	/* Only in an XRC SRQ. Its `users` are the targets whose latest request has named it. */
	struct uroce_xrcd *xrcd;
	struct uroce_cq *cq;
	uint32_t number;
};

static inline struct uroce_pd *qp_receive_pd(const struct uroce_qp *qp)
{
	return qp->srq != NULL ? qp->srq->pd : qp->pd;
}

static inline uint32_t srq_slots_used(const struct uroce_srq *srq)
{
	return work_queue_count(&srq->queue) + srq->unpolled;
}

/* Moves the oldest receive to a QP's queue. Returns false if the SRQ is empty. */
bool srq_move_receive(struct uroce_srq *srq, struct work_queue *to);
