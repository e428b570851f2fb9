/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/loss/read_pieces.h"

#include "transport/congestion/window.h"

/* With this many pieces in a window, the next is asked for before the path runs dry. */
#define PIECES_PER_WINDOW 4

uint32_t read_pieces_end(const struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t psn)
{
	const struct read_pieces *pieces;

	if (!qp->req.has_pieces)
		return wqe->end_psn;
	pieces = &recovery_of(qp)->pieces;
	for (uint32_t i = pieces->tail; i != pieces->head; i++)
		if (psn_before(psn, pieces->ends[i % MAX_READ_PIECES]))
			return psn_min(pieces->ends[i % MAX_READ_PIECES], wqe->end_psn);
	return wqe->end_psn;
}

bool read_pieces_plan(struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t *end)
{
	const struct requester *req = &qp->req;
	uint32_t psn = req->psn.next;
	uint32_t window = RTE_MIN(qp->path.peer->inflight_limit, window_max(qp));
	uint32_t at_once = RTE_MAX(qp->attr.max_rd_atomic, 1);
	uint32_t length = RTE_MAX(window / RTE_MIN(at_once, (uint32_t)PIECES_PER_WINDOW), 1U);
	bool is_first = psn == wqe->psn;
	const struct recovery *recovery;

	*end = wqe->end_psn;
	if (psn_before(psn, req->psn.sent_end)) {
		*end = read_pieces_end(qp, wqe, psn);
		return true;
	}
	if (!is_first && req->rd_atomics >= at_once)
		return false;
	if (wqe->end_psn - psn <= (is_first ? window : length))
		return true;
	recovery = recovery_get(qp);
	if (recovery == NULL)
		return true;
	*end = psn + length;
	return recovery->pieces.head - recovery->pieces.tail < MAX_READ_PIECES;
}

void read_pieces_add(struct uroce_qp *qp, const struct send_wqe *wqe, uint32_t psn, uint32_t end)
{
	struct read_pieces *pieces;

	if (psn_before(psn, qp->req.psn.sent_end))
		return;
	/* The first piece was counted when the READ began. */
	if (psn != wqe->psn)
		qp->req.rd_atomics++;
	if (end == wqe->end_psn)
		return;
	pieces = &recovery_of(qp)->pieces;
	pieces->ends[pieces->head++ % MAX_READ_PIECES] = end;
	qp->req.has_pieces = true;
}

void read_pieces_finish(struct uroce_qp *qp)
{
	struct read_pieces *pieces = &recovery_of(qp)->pieces;

	qp->req.has_pieces = ++pieces->tail != pieces->head;
	qp->req.rd_atomics--;
}
