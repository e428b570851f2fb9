/* SPDX-License-Identifier: BSD-3-Clause */
/* Frames that leave late, twice or out of order, and those that must stay behind them. */
#include <string.h>

#include "impair.h"

#define REORDER_WAIT_NS (UROCE_IMPAIR_REORDER_WAIT_US * NS_PER_US)

void hold_init(struct hold *hold, uint32_t room)
{
	hold->room = RTE_ALIGN_CEIL(room, RTE_CACHE_LINE_SIZE);
	STAILQ_INIT(&hold->spare);
	STAILQ_INIT(&hold->line);
	STAILQ_INIT(&hold->aside);
}

static size_t stride(const struct hold *hold)
{
	return sizeof(struct held_frame) + hold->room;
}

size_t hold_memory_size(const struct hold *hold)
{
	return UROCE_IMPAIR_MAX_HELD * stride(hold);
}

/* The latest spare is still in the cache, and memory that is never needed is never touched. */
struct held_frame *hold_take(struct hold *hold, struct uroce_qpn_pair ends, uint32_t length)
{
	struct held_frame *frame = STAILQ_FIRST(&hold->spare);

	if (frame != NULL)
		STAILQ_REMOVE_HEAD(&hold->spare, next);
	else
		frame = (struct held_frame *)(hold->memory + hold->ever_used++ * stride(hold));
	hold->used++;
	frame->ends = ends;
	frame->length = length;
	return frame;
}

void hold_give_back(struct hold *hold, struct held_frame *frame)
{
	STAILQ_INSERT_HEAD(&hold->spare, frame, next);
	hold->used--;
}

void hold_line_up(struct hold *hold, struct held_frame *frame, uint64_t now)
{
	frame->since = now;
	STAILQ_INSERT_TAIL(&hold->line, frame, next);
}

void hold_set_aside(struct hold *hold, struct held_frame *frame, uint64_t now)
{
	if (STAILQ_EMPTY(&hold->aside))
		hold->aside_since = now;
	STAILQ_INSERT_HEAD(&hold->aside, frame, next);
}

void hold_rejoin(struct hold *hold, uint64_t now)
{
	struct held_frame *frame;

	STAILQ_FOREACH(frame, &hold->aside, next)
	frame->since = now;
	STAILQ_CONCAT(&hold->line, &hold->aside);
}

/* False if the inner link had no room for all of them. */
static bool send_due(struct hold *hold, struct uroce_link_queue *inner, uint64_t now,
		     uint64_t delay_ns)
{
	struct held_frame *frame;

	while ((frame = STAILQ_FIRST(&hold->line)) != NULL && frame->since + delay_ns <= now) {
		uint8_t *data = inner->ops->reserve(inner, frame->ends, frame->length);

		if (data == NULL)
			return false;
		memcpy(data, frame->data, frame->length);
		STAILQ_REMOVE_HEAD(&hold->line, next);
		hold_give_back(hold, frame);
	}
	return true;
}

static void ask_for_flush(struct uroce_flush_result *result, uint64_t wait_ns)
{
	if (result->wait_ns == 0 || wait_ns < result->wait_ns)
		result->wait_ns = wait_ns;
}

struct uroce_flush_result hold_flush(struct hold *hold, struct uroce_link_queue *inner,
				     uint64_t now, uint64_t delay_ns)
{
	struct uroce_flush_result result;
	bool all_sent;

	if (hold->aside_since + REORDER_WAIT_NS <= now)
		hold_rejoin(hold, now);
	all_sent = send_due(hold, inner, now, delay_ns);
	result = inner->ops->flush(inner);
	if (!all_sent)
		result.backlog++;
	else if (!STAILQ_EMPTY(&hold->line))
		ask_for_flush(&result, STAILQ_FIRST(&hold->line)->since + delay_ns - now);
	if (!STAILQ_EMPTY(&hold->aside))
		ask_for_flush(&result, hold->aside_since + REORDER_WAIT_NS - now);
	return result;
}
