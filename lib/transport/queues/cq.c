/* SPDX-License-Identifier: BSD-3-Clause */
/* Creates, resizes, polls and purges completion queues. */
#include "transport/queues/cq.h"

#include <errno.h>

#include "base/host.h"
#include "transport/local/local.h"
#include "transport/local/wakeup.h"
#include "transport/queues/srq.h"

/* A CQ with at most this many entries is compacted at once when a QP is purged. */
#define MAX_EAGER_PURGE 256
/* No QP or XRC SRQ has this number. */
#define NO_NUMBER 0

/*
 * Compacting a long CQ for each of its QPs would make a teardown quadratic. So purged entries stay
 * until a poll skips them. The positions here count from the oldest entry at the first purge.
 */
struct purges {
	uint64_t oldest;	    /* the position of the CQ's oldest entry */
	uint64_t end;		    /* the greatest of `ends` */
	uint64_t ends[QPN_INDICES]; /* by QP slot: its entries before this position are purged */
};

static bool is_purged(struct uroce_cq *cq, uint32_t position)
{
	const struct purges *purges = cq->purges;
	uint32_t slot;

	if (purges == NULL || cq_entry(cq, position)->qp == NULL)
		return false;
	slot = cq_entry(cq, position)->wc.qpn % QPN_INDICES;
	return purges->oldest + position < purges->ends[slot];
}

static void free_purges(struct uroce_cq *cq)
{
	host_free(cq->transport->allocator, cq->purges);
	cq->purges = NULL;
}

/* Removes the purged entries, and those of QP `qpn` and of XRC SRQ `srqn`. */
static void compact(struct uroce_cq *cq, uint32_t qpn, uint32_t srqn)
{
	uint32_t kept = 0;

	for (uint32_t i = 0; i < cq->count; i++) {
		const struct cqe *entry = cq_entry(cq, i);

		if ((entry->qp != NULL ? entry->wc.qpn != qpn : entry->srqn != srqn) &&
		    !is_purged(cq, i))
			*cq_entry(cq, kept++) = *entry;
	}
	cq->count = kept;
	free_purges(cq);
}

void cq_purge(struct uroce_cq *cq, uint32_t qpn)
{
	if (cq->purges == NULL && cq->count > MAX_EAGER_PURGE)
		cq->purges = host_alloc(cq->transport->allocator, sizeof(*cq->purges));
	if (cq->purges == NULL) {
		compact(cq, qpn, NO_NUMBER);
		return;
	}
	cq->purges->end = cq->purges->oldest + cq->count;
	cq->purges->ends[qpn % QPN_INDICES] = cq->purges->end;
}

void cq_purge_xrc(struct uroce_cq *cq, uint32_t srqn)
{
	compact(cq, NO_NUMBER, srqn);
}

bool cq_make_room(struct uroce_cq *cq)
{
	if (cq->purges != NULL && !cq->overran)
		compact(cq, NO_NUMBER, NO_NUMBER);
	if (!cq->overran && cq->count < cq->depth)
		return true;
	cq->overran = true;
	/* transport_send fails the CQ's QPs later, when no QP is in the middle of a packet. */
	cq->transport->cq_overran = true;
	return false;
}

int uroce_cq_resize(struct uroce_cq *cq, uint32_t depth)
{
	struct cqe *entries;

	compact(cq, NO_NUMBER, NO_NUMBER);
	if (depth == 0 || depth > MAX_CQ_DEPTH || depth < cq->count)
		return -EINVAL;
	entries = host_alloc(cq->transport->allocator, depth * sizeof(*entries));
	if (entries == NULL)
		return -ENOMEM;
	for (uint32_t i = 0; i < cq->count; i++)
		entries[i] = *cq_entry(cq, i);
	host_free(cq->transport->allocator, cq->entries);
	cq->entries = entries;
	cq->depth = depth;
	cq->first = 0;
	return 0;
}

int cq_create(struct transport *transport, uint32_t depth, struct uroce_cq **result)
{
	struct uroce_cq *cq = host_alloc(transport->allocator, sizeof(*cq));
	int error;

	if (cq == NULL)
		return -ENOMEM;
	cq->transport = transport;
	error = uroce_cq_resize(cq, depth);
	if (error != 0) {
		host_free(transport->allocator, cq);
		return error;
	}
	*result = cq;
	return 0;
}

bool cq_has_qps(const struct uroce_cq *cq)
{
	return cq->users != 0;
}

int uroce_cq_destroy(struct uroce_cq *cq)
{
	if (cq_has_qps(cq))
		return -EBUSY;
	cq_unpublish(cq);
	free_purges(cq);
	host_free(cq->transport->allocator, cq->entries);
	host_free(cq->transport->allocator, cq);
	return 0;
}

static void drop_oldest(struct uroce_cq *cq, uint32_t count)
{
	cq->count -= count;
	/* Starting over when empty keeps a deep CQ within a few cache lines. */
	cq->first = cq->count == 0 ? 0 : cq_entry(cq, count) - cq->entries;
}

/* A request's completion also frees the slots of the unsignalled requests before it. */
static inline void poll_entry(const struct uroce_cq *cq, const struct cqe *entry,
			      struct uroce_wc *wc)
{
	struct uroce_qp *qp = entry->qp;

	*wc = entry->wc;
	if (entry->wc.opcode < UROCE_WC_RECV) {
		qp->req.wqe.polled = entry->send_end;
		return;
	}
	if (unlikely(qp == NULL)) {
		cq->transport->xrc.srqs[entry->srqn % QPN_INDICES]->unpolled--;
		return;
	}
	qp->resp.polled++;
	if (qp->srq != NULL)
		qp->srq->unpolled--;
}

static __rte_noinline int poll_past_purges(struct uroce_cq *cq, struct uroce_wc *wcs,
					   unsigned int max)
{
	uint32_t taken = 0;
	uint32_t seen = 0;

	for (; seen < cq->count && taken < max; seen++)
		if (!is_purged(cq, seen))
			poll_entry(cq, cq_entry(cq, seen), &wcs[taken++]);
	drop_oldest(cq, seen);
	cq->purges->oldest += seen;
	if (cq->purges->oldest >= cq->purges->end)
		free_purges(cq);
	if (taken == 0 && cq->count == 0 && cq->overran)
		return -EOVERFLOW;
	return (int)taken;
}

int uroce_cq_poll(struct uroce_cq *cq, struct uroce_wc *wcs, unsigned int max)
{
	uint32_t taken = RTE_MIN(max, cq->count);

	if (cq->count == 0)
		return cq->overran ? -EOVERFLOW : 0;
	if (unlikely(cq->purges != NULL))
		return poll_past_purges(cq, wcs, max);
	for (uint32_t i = 0; i < taken; i++)
		poll_entry(cq, cq_entry(cq, i), &wcs[i]);
	drop_oldest(cq, taken);
	return (int)taken;
}

void uroce_cq_notify(struct uroce_cq *cq, bool solicited_only, void (*function)(void *context),
		     void *context)
{
	/* A CQ that is armed for every completion stays so, despite `solicited_only`. */
	cq->solicited_only = solicited_only && (cq->notify == NULL || cq->solicited_only);
	cq->notify = function;
	cq->notify_context = context;
}

bool uroce_cq_has(struct uroce_cq *cq, bool solicited_only)
{
	for (uint32_t i = 0; i < cq->count; i++)
		if (!is_purged(cq, i) && (!solicited_only || wc_is_solicited(cq_entry(cq, i)->wc)))
			return true;
	return false;
}

void uroce_cq_set_context(struct uroce_cq *cq, void *context)
{
	cq->context = context;
}

const char *uroce_wc_status_name(enum uroce_wc_status status)
{
	static const char *const names[] = {
		[UROCE_WC_SUCCESS] = "success",
		[UROCE_WC_LOC_LEN_ERR] = "local length error",
		[UROCE_WC_LOC_PROT_ERR] = "local protection error",
		[UROCE_WC_WR_FLUSH_ERR] = "flushed",
		[UROCE_WC_LOC_QP_OP_ERR] = "local QP operation error",
		[UROCE_WC_MW_BIND_ERR] = "memory window bind error",
		[UROCE_WC_BAD_RESP_ERR] = "bad response",
		[UROCE_WC_REM_INV_REQ_ERR] = "remote invalid request error",
		[UROCE_WC_REM_ACCESS_ERR] = "remote access error",
		[UROCE_WC_REM_OP_ERR] = "remote operation error",
		[UROCE_WC_RETRY_EXC_ERR] = "retry count exceeded",
		[UROCE_WC_RNR_RETRY_EXC_ERR] = "RNR retry count exceeded",
	};

	if (status >= RTE_DIM(names) || names[status] == NULL)
		return "unknown";
	return names[status];
}
