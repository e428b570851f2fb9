/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Paces long READs. A responder sends a READ's data as fast as it can, so a READ that is longer
 * than the congestion window is asked for in pieces. Each is an ordinary READ to the peer, and
 * takes one of the QP's `max_rd_atomic`. With BTH_CONTINUES_READ, a uroce peer counts only the
 * first.
 */
#pragma once

#include "transport/loss/recovery.h"

/* The end of the piece that has `psn`, which has been asked for before. */
uint32_t read_pieces_end(const struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t psn);
/* Chooses the end of the piece at psn.next. Returns false if the QP must wait for a response. */
bool read_pieces_plan(struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t *end);
/* After the request for the piece from `psn` to `end` has been built. */
void read_pieces_add(struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t psn, uint32_t end);
/* Forgets the oldest piece, whose last response has come. */
void read_pieces_finish(struct uroce_qp *qp);

/* Whether the oldest piece ends at `psn`, and is not the last of its READ. */
static inline bool read_pieces_ends_at(const struct uroce_qp *qp, uint32_t psn)
{
	const struct read_pieces *pieces;

	if (likely(!qp->req.has_pieces))
		return false;
	pieces = &recovery_of(qp)->pieces;
	return pieces->ends[pieces->tail % MAX_READ_PIECES] == psn;
}
