/* SPDX-License-Identifier: BSD-3-Clause */
#include "transport/loss/recovery.h"

#include "transport/loss/sack.h"
#include "transport/loss/selective.h"
#include "uroce_times.h"

static void set_timer(struct recovery *recovery)
{
	struct transport *transport = recovery->qp->transport;

	recovery->expected_psn = recovery->qp->resp.expected_psn;
	timer_set(&transport->wheel, &recovery->timer, transport->now + REORDER_HOLD_NS);
}

static void check_use(struct timer *timer)
{
	struct recovery *recovery = container_of(timer, struct recovery, timer);
	struct uroce_qp *qp = recovery->qp;

	selective_catch_up(qp);
	/* A peer that has gone must not keep the engine's buffers. */
	if (qp->resp.has_gaps && qp->resp.expected_psn == recovery->expected_psn)
		sack_forget(qp);
	if (qp->resp.has_gaps || qp->resp.has_replays || qp->req.has_pieces ||
	    selective_is_recovering(qp))
		set_timer(recovery);
	else
		recovery_free(qp);
}

struct recovery *recovery_get(struct uroce_qp *qp)
{
	struct transport *transport = qp->transport;
	struct recovery *recovery = recovery_of(qp);

	if (likely(recovery != NULL))
		return recovery;
	if (transport->recovery_count == MAX_RECOVERIES || !qp_alloc_wait(qp))
		return NULL;
	recovery = host_alloc(transport->allocator, sizeof(*recovery));
	if (recovery == NULL)
		return NULL;
	transport->recovery_count++;
	qp->wait->recovery = recovery;
	recovery->qp = qp;
	recovery->timer.expired = check_use;
	set_timer(recovery);
	/* The gap that is about to open must outlast the first check. */
	recovery->expected_psn--;
	selective_forget(qp);
	return recovery;
}

void recovery_free(struct uroce_qp *qp)
{
	struct recovery *recovery = recovery_of(qp);

	if (recovery == NULL)
		return;
	sack_forget(qp);
	selective_forget(qp);
	qp->resp.has_replays = false;
	qp->req.has_pieces = false;
	timer_remove(&recovery->timer);
	host_free(qp->transport->allocator, recovery);
	qp->transport->recovery_count--;
	qp->wait->recovery = NULL;
}
