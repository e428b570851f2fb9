/* SPDX-License-Identifier: BSD-3-Clause */
/* The contents of a verified message at the initiator: when it is posted, and when it completes. */
#include <string.h>

#include "traffic.h"

/* The slot's value before this atomic. Each adds one, and only one QP uses the slot. */
static uint64_t word_before(const struct plan *plan, struct cursor cursor)
{
	return cursor.sequence / (plan->slots / plan->qps);
}

void message_prepare(struct connection *connection, struct uroce_send_wr *request)
{
	const struct plan *plan = &connection->worker->plan;
	struct cursor cursor = connection->posted;
	uint8_t *slot = connection->worker->bytes + cursor.offset;
	uint32_t length = request->sges->length;

	request->imm = cursor.sequence;
	/* Where a response will land, first write the inverse of what is expected. */
	if (plan_is_atomic(plan))
		memcpy(slot, &(uint64_t){~word_before(plan, cursor)}, sizeof(uint64_t));
	else if (plan->op == FLOW_READ)
		pattern_fill(slot, length, pattern_inverse(pattern_of(cursor.offset, 0)));
	else
		pattern_fill(slot, length, message_pattern(connection, cursor.sequence, length));
	if (plan->op == FLOW_CMP_SWAP) {
		request->compare_add = word_before(plan, cursor);
		request->swap = request->compare_add + 1;
	}
}

bool message_is_valid(const struct connection *connection, const struct uroce_wc *wc)
{
	const struct plan *plan = &connection->worker->plan;
	struct cursor cursor = connection->checked;
	const uint8_t *slot = connection->worker->bytes + cursor.offset;
	uint32_t length = wc->byte_len;

	if (!length_is_planned(plan, length))
		return false;
	if (plan_is_atomic(plan))
		return memcmp(slot, &(uint64_t){word_before(plan, cursor)}, sizeof(uint64_t)) == 0;
	if (plan->op == FLOW_READ)
		return pattern_matches(slot, length, pattern_of(cursor.offset, 0));
	if (plan->op == FLOW_PINGPONG)
		return pattern_matches(
			slot, length,
			pattern_inverse(message_pattern(connection, cursor.sequence, length)));
	return true;
}
