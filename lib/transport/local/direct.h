/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Executes a write or a read in the memory of a local peer, which then needs no CPU. The request
 * takes the same PSNs and counts as the same packets as it would in frames, but draws no ACK.
 *
 * Only a request that succeeds goes this way. If any check fails, the request goes as frames, so
 * the peer's own responder refuses it, with its NAK, its reason and its event.
 */
#pragma once

#include "transport/qp/qp.h"

/* A longer request is done sooner by two CPUs, although the peer's has to wake first. */
#define MAX_LONE_REQUEST (128U << 10)

/* The peer of a QP, as direct_find_target has found it. */
struct direct_target {
	unsigned int proc_slot;
	struct local_peer *peer;
	struct published_qp *entry;
	struct uroce_qp *own_qp; /* the peer itself, if it is in this process */
	struct xrc_entry *xrc;	 /* an XRC target has its expected PSN here, and not in `entry` */
};

static inline bool peer_is_own(const struct uroce_qp *qp)
{
	return qp_peer_slot(qp) == qpn_engine(qp->qpn);
}

/* A quick test of whether direct_send has anything to decide. */
static inline bool direct_may_send(const struct uroce_qp *qp)
{
	const struct transport_local *local = &qp->transport->local;
	const struct send_wqe *wqe = work_queue_at(&qp->sq, qp->req.wqe.next);

	return (wqe->length >= local->direct_min_length ||
		(local->allows_direct && peer_is_own(qp))) &&
	       !wqe_consumes_receive(wqe) && !qp_peer_is_remote(qp);
}

/* Whether frames would cost both ends together less than direct access costs this end. */
bool direct_is_slow(struct uroce_qp *qp, const struct send_wqe *wqe);
/* Whether threads with a CPU each move such requests faster directly than through one engine. */
bool direct_suits_threads(const struct uroce_qp *qp, const struct send_wqe *wqe);

/*
 * Executes the QP's next requests for as long as that is the better way, or with `link_is_full` the
 * only one. Returns the number of packets that they stand for, which is MAX_WINDOW or more only if
 * the QP has had its turn.
 */
unsigned int direct_send(struct uroce_qp *qp, bool link_is_full);

/* Returns false unless the kernel, both links and both QPs allow direct access. */
bool direct_find_target(struct uroce_qp *qp, struct direct_target *target);

static inline bool wqe_may_go_direct(const struct send_wqe *wqe)
{
	return wqe->opcode == UROCE_WR_WRITE || wqe->opcode == UROCE_WR_READ;
}

/* Call it periodically. It raises the events for first contacts, and undoes stray writes. */
void direct_poll(struct transport *transport);
/* Frees what the accesses have needed. */
void direct_fini(struct transport *transport);

/* direct_access.c */

/* Whether a QP with `attrs` would take the packets of `qp`. */
bool direct_peer_accepts(const struct uroce_qp *qp, const struct published_attrs *attrs);
/* The PSN that the peer's QP expects, as a number near ours. */
uint32_t direct_expected_psn(const struct uroce_qp *qp, const struct direct_target *target);
/*
 * Executes the oldest request from psn.unacked, which the peer must expect, up to `end_psn`.
 * Returns false if it has not got that far.
 */
bool direct_execute(struct uroce_qp *qp, const struct direct_target *target, uint32_t end_psn);

/* direct_count.c */

/* Gets ready to count for the peer's QP, so that direct_count can't fail. */
bool direct_prepare_count(struct uroce_qp *qp, const struct published_attrs *attrs);
/* Counts the oldest request's packets from psn.unacked up to `end_psn`, at both ends. */
void direct_count(struct uroce_qp *qp, const struct published_attrs *attrs, uint32_t end_psn);
