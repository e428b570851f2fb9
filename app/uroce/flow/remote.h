/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What an initiator knows of its target, from the answers to its queries. A flow that neither may
 * lose messages nor has `both` sends none. All of this runs on the main lcore.
 */
#pragma once

#include "base/timer.h"
#include "query.h"

struct flow;

struct remote {
	struct uroce_cm_id *id; /* of the query that awaits its answer, or NULL */
	struct timer timer;	/* for the next query */
	uint64_t process;

	uint64_t sent; /* when that query was made */
	uint64_t arrived;
	uint64_t arrived_before; /* this warm-up or run */
	uint64_t lost;
	bool answered_after_end; /* of the senders */
	bool count_is_final;

	bool reverse_is_connected;
	bool reverse_is_active;
	struct flow_totals reverse;
};

/* Queries the target now, in place of an unanswered query, and again while the flow needs it. */
void remote_ask(struct flow *flow);
/* Counts arrivals from zero, for a warm-up or a run. */
void remote_begin_count(struct flow *flow);
/* Starts the reverse flow, if there is one. */
void remote_begin_run(struct flow *flow);
void remote_cancel(struct flow *flow);
