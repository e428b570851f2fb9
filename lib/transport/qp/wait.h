/* SPDX-License-Identifier: BSD-3-Clause */
/* What a QP keeps between steps once it has had to, until a reset. */
#pragma once

#include "transport/qp/calls.h"

struct qp_wait {
	struct uroce_qp *qp;
	struct page_failures failures;
	/* The responder's. */
	struct timer timer;
	uint64_t waiting_since;
	struct held_packets held; /* requests behind one that waits, and that one */
	uint32_t held_receives;	  /* that those will take */
	bool is_for_receive;
	uint32_t receive_psn; /* the last request that lacked one */
	uint64_t receive_deadline;
	/* Of the cache line in which the last read response ended, for the one with this PSN. */
	uint8_t line_rest[RTE_CACHE_LINE_SIZE];
	uint32_t line_psn;
	bool has_line;
};

/* False if there is no memory. The QP then tries its access again later, as after any wait. */
bool qp_prepare_wait(struct uroce_qp *qp);
/* Takes the held packets, until one has to wait again. */
void responder_resume(struct uroce_qp *qp);

/* Whether its ACKs have a credit count of 0, which only a peer on a shared device takes for a wait.
 */
static inline bool responder_reports_wait(const struct uroce_qp *qp)
{
	return qp->resp.held_count != 0 && qp->transport->link->queues_requests &&
	       qp->type == UROCE_QP_RC;
}

static inline bool responder_waits(const struct uroce_qp *qp)
{
	return qp->wait != NULL && qp->wait->timer.deadline != 0;
}
