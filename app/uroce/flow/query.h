/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An initiator's queries and its target's answers. They tell the initiator what has arrived over UC
 * or UD, and drive the reverse flow of `both`.
 *
 * They are the private data of the CM's SIDR messages, which are repeated until they are answered
 * and leave the flow's QPs alone. A query states all that the initiator wants, so a repeated one
 * does no harm. A rejection carries a sentence.
 */
#pragma once

#include "plan.h"

struct query {
	uint64_t process; /* these two name the flow, as in its offer */
	uint64_t flow_id;

	/* For the reverse flow. */
	uint32_t run_number; /* of the latest run that was started, or 0 */
	bool stop;	     /* that run */
	unsigned int engine; /* of the initiator's first QP */
	/* Of these, only what a plan lacks. */
	struct flow_params params;
};

struct answer {
	uint64_t process; /* the target's */
	uint64_t arrived; /* messages, over all runs */

	/* Of the reverse flow. */
	bool is_connected;
	bool is_active;
	struct flow_totals totals;
};

void query_write(const struct query *query, uint8_t data[UROCE_CM_UD_REQUEST_DATA]);
/* Returns false if `data` is not a valid query. */
bool query_read(struct query *query, const uint8_t data[UROCE_CM_UD_REQUEST_DATA]);
void answer_write(const struct answer *answer, uint8_t data[UROCE_CM_UD_REPLY_DATA]);
void answer_read(struct answer *answer, const uint8_t data[UROCE_CM_UD_REPLY_DATA]);
