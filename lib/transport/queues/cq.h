/* SPDX-License-Identifier: BSD-3-Clause */
/* A completion queue: a ring of entries that one engine both fills and polls. */
#pragma once

#include "transport/transport.h"

/* Polling an entry frees slots in the queue of `qp`. So a QP's entries are purged at its reset. */
struct cqe {
	struct uroce_wc wc;
	struct uroce_qp *qp; /* NULL for an XRC receive, which belongs to its SRQ */
	union {
		uint32_t send_end; /* for a request: the send queue index after the request */
		uint32_t srqn;	   /* for an XRC receive */
	};
};

struct uroce_cq {
	struct transport *transport;
	uint32_t depth;
	uint32_t first; /* the oldest entry */
	uint32_t count;
	uint32_t users;
	bool overran;
	bool overrun_raised; /* as UROCE_ASYNC_CQ_ERR */
	bool solicited_only;
	uint16_t published;	       /* its index in the published memory, or 0 */
	void (*notify)(void *context); /* NULL unless the CQ is armed */
	void *notify_context;
	void *context;
	struct cqe *entries;
	struct purges *purges; /* NULL unless the ring may hold purged entries */
};

/* `position` counts from the oldest entry. */
static inline struct cqe *cq_entry(struct uroce_cq *cq, uint32_t position)
{
	uint32_t index = cq->first + position;

	return &cq->entries[index < cq->depth ? index : index - cq->depth];
}

/* Frees a full CQ's purged entries. With none, the CQ overruns, and this returns false. */
__attribute__((cold)) bool cq_make_room(struct uroce_cq *cq);

/* Notifies an armed CQ, and returns a new entry to fill in, or NULL if the CQ has overrun. */
static inline struct cqe *cq_push(struct uroce_cq *cq, bool solicited)
{
	if (unlikely(cq->count == cq->depth || cq->overran) && !cq_make_room(cq))
		return NULL;
	if (cq->notify != NULL && (solicited || !cq->solicited_only)) {
		cq->notify(cq->notify_context);
		cq->notify = NULL;
	}
	return cq_entry(cq, cq->count++);
}

/* The verbs count a failed completion as solicited too. */
static __rte_always_inline bool wc_is_solicited(struct uroce_wc wc)
{
	return wc.status != UROCE_WC_SUCCESS || (wc.flags & UROCE_WC_SOLICITED);
}

/* Makes sure that no poll returns the completions that QP `qpn` has in the CQ now. */
void cq_purge(struct uroce_cq *cq, uint32_t qpn);
/* The same for the receives of an XRC SRQ. */
void cq_purge_xrc(struct uroce_cq *cq, uint32_t srqn);
