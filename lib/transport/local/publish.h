/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps a QP's published entry up to date. Each call does nothing for a QP that has no entry. */
#pragma once

#include "transport/qp/qp.h"

/* Differs between builds whose published memory, keys or records have other layouts. */
uint64_t published_layout(void);
/* This process's published memory, which the first call makes. NULL if it can't be had. */
struct published *published_own(struct transport *transport);
/* Allocates the page of published memory in which `address` lies. */
bool published_allocate(void *address);
void published_close(struct transport *transport);

/* Gives a new QP an entry, if it can. */
void publish_qp(struct uroce_qp *qp);
/* After a change of the QP's state, attributes or counter set. It ends accesses by the old ones. */
void publish_attrs(struct uroce_qp *qp);
/* Adds what the peer has executed directly to the responder's state. */
void responder_catch_up(struct uroce_qp *qp) __attribute__((cold));
/* The rest of that for an XRC target, which has taken its PSN and MSN from its table. */
void responder_adopt_direct_write(struct uroce_qp *qp, bool is_in_message);
/* Call it after anything that may have ended the responder's debt. */
void publish_owed_slow(struct uroce_qp *qp);
/* After a flush of the link. */
void publish_flushed(struct transport *transport);

/* The PSNs that the peer has executed, and that `expected_psn` does not yet include. */
static inline uint32_t responder_unknown_psns(const struct uroce_qp *qp)
{
	const struct published_qp *entry = qp->published;

	if (entry == NULL)
		return 0;
	/* Pairs with the release in direct_access.c's commit_to_peer. */
	return atomic_load_explicit(&entry->direct_psns, memory_order_acquire) - entry->known_psns;
}

/* After the responder has executed packets, and before their frames are released. */
static inline void publish_expected_psn(const struct uroce_qp *qp)
{
	struct published_qp *entry = qp->published;

	if (entry == NULL)
		return;
	atomic_store_explicit(&entry->frame_messages, qp->resp.msn - entry->known_messages,
			      memory_order_release);
	/* The peer's next write must come after ours, so this pairs with its load. */
	atomic_store_explicit(&entry->frame_psn, qp->resp.expected_psn - entry->known_psns,
			      memory_order_release);
}

/* Before the request's frame is released, whose release orders this store. */
static inline void publish_owes_response(const struct uroce_qp *qp)
{
	if (qp->published != NULL)
		atomic_store_explicit(&qp->published->owes, OWES_RESPONSE, memory_order_relaxed);
}

static inline void publish_owed(struct uroce_qp *qp)
{
	if (qp->published != NULL)
		publish_owed_slow(qp);
}

/* The next three only spare wake-ups, and the flush or the arming that follows orders them. */

static inline void publish_unsent(const struct uroce_qp *qp)
{
	if (qp->published != NULL)
		atomic_store_explicit(&qp->published->has_unsent,
				      requester_has_unsent(qp) || qp->req.draining,
				      memory_order_relaxed);
}

/* When a request has got its PSNs. */
static inline void publish_request(const struct uroce_qp *qp, const struct send_wqe *wqe)
{
	if (qp->published != NULL && (wqe->flags & UROCE_SEND_SIGNALED))
		atomic_store_explicit(&qp->published->signalled_end,
				      wqe->end_psn | SIGNALLED_IS_SET, memory_order_relaxed);
}

/* When psn.unacked has advanced. */
static inline void publish_progress(const struct uroce_qp *qp)
{
	_Atomic uint32_t *signalled_end;
	uint32_t end;

	if (qp->published == NULL)
		return;
	signalled_end = &qp->published->signalled_end;
	end = atomic_load_explicit(signalled_end, memory_order_relaxed);
	if (!psn_before(qp->req.psn.unacked, psn_extend(end, qp->req.psn.unacked)))
		atomic_store_explicit(signalled_end, 0, memory_order_relaxed);
}
