/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "transport/transport.h"

/* Polling an entry frees its slot in the QP's queue. Entries of a QP that was reset are purged. */
struct cqe {
	struct uroce_wc wc;
	struct uroce_qp *qp;
	uint32_t send_end; /* of a request: the send queue's index after it */
};

struct uroce_cq {
	struct transport *transport;
	uint32_t depth;
	uint32_t first; /* the oldest entry */
	uint32_t count;
	uint32_t users;
	bool overran;
	bool announced; /* its overrun */
	bool solicited_only;
	void (*notify)(void *context); /* or NULL */
	void *notify_context;
	void *context;
	struct cqe *entries;
	struct purges *purges; /* while it may hold entries that are to be skipped */
};

static inline struct cqe *cq_entry(struct uroce_cq *cq, uint32_t position)
{
	uint32_t index = cq->first + position;

	return &cq->entries[index < cq->depth ? index : index - cq->depth];
}

/* For a CQ that is full or has overrun. False: it has overrun now. */
__attribute__((cold)) bool cq_make_room(struct uroce_cq *cq);

/* The entry to fill in place; NULL if the CQ has overrun. */
static inline struct cqe *cq_push(struct uroce_cq *cq, bool urgent)
{
	if (unlikely(cq->count == cq->depth || cq->overran) && !cq_make_room(cq))
		return NULL;
	if (cq->notify != NULL && (urgent || !cq->solicited_only)) {
		cq->notify(cq->notify_context);
		cq->notify = NULL;
	}
	return cq_entry(cq, cq->count++);
}

/* Whether it notifies a CQ that waits only for solicited completions. */
static __rte_always_inline bool wc_is_urgent(struct uroce_wc wc)
{
	return wc.status != UROCE_WC_SUCCESS || (wc.flags & UROCE_WC_SOLICITED);
}

/* Takes out one QP's completions. */
void cq_purge(struct uroce_cq *cq, uint32_t qpn);
