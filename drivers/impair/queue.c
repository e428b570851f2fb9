/* SPDX-License-Identifier: BSD-3-Clause */
/* One engine's frames: each gets its fate when it is reserved, and meets it at the flush. */
#include <string.h>

#include <rte_branch_prediction.h>

#include "impair.h"
#include "stats/counters.h"
#include "stats/slab.h"

static struct uroce_impair *impair_of(const struct impair_queue *queue)
{
	return container_of(queue->wrapped.wrapper, struct uroce_impair, wrapper);
}

static void follow_settings(struct impair_queue *queue)
{
	struct uroce_impair *impair = impair_of(queue);

	if (likely(!wrapper_has_update(&queue->wrapped)))
		return;
	pthread_mutex_lock(&impair->lock);
	/* Settings that came just now are these, and must not start the numbers a second time. */
	wrapper_has_update(&queue->wrapped);
	dice_init(&queue->dice, &impair->settings, queue->index);
	queue->on = uroce_impair_is_on(&impair->settings);
	queue->qpn = impair->settings.qpn;
	queue->delay_ns = impair->settings.delay_us * NS_PER_US;
	queue->hold.memory = queue->memory;
	pthread_mutex_unlock(&impair->lock);
	queue->number = 0;
	for (unsigned int i = 0; i < queue->plan_count; i++)
		queue->plans[i].fate &= ~FATE_NUMBERED;
}

static unsigned int receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;

	follow_settings(queue);
	if (!queue->on && queue->hold.used == 0 && queue->plan_count == 0)
		wrapper_step_aside(&queue->wrapped);
	return inner->ops->receive(inner, frames, max);
}

static bool is_roce(struct uroce_qpn_pair ends)
{
	return (ends.dest_qpn | ends.source_qpn) != 0;
}

static unsigned int next_fate(const struct impair_queue *queue, struct uroce_qpn_pair ends)
{
	unsigned int fate;

	if (!queue->on || !is_roce(ends) || (queue->qpn != 0 && queue->qpn != ends.source_qpn))
		return 0;
	fate = dice_fate(&queue->dice, queue->number);
	if (queue->delay_ns != 0 && fate != FATE_LOST)
		fate |= FATE_DELAYED;
	return fate | FATE_NUMBERED;
}

static bool must_hold(const struct impair_queue *queue, struct uroce_qpn_pair ends,
		      unsigned int fate)
{
	if (fate & (FATE_DUPLICATED | FATE_REORDERED | FATE_DELAYED))
		return true;
	/* It keeps its place behind held frames, unless those are another QP's delayed ones. */
	return queue->hold.used != 0 && is_roce(ends) && queue->delay_ns == 0;
}

static uint8_t *find_room_in_bin(struct impair_queue *queue, uint32_t length)
{
	uint8_t *room = queue->bin + queue->bin_used;

	if (length > sizeof(queue->bin) - queue->bin_used)
		return NULL;
	queue->bin_used += length;
	return room;
}

static uint8_t *find_room(struct impair_queue *queue, struct uroce_qpn_pair ends, struct plan *plan)
{
	struct uroce_link_queue *inner = queue->wrapped.inner;
	bool twice = plan->fate & FATE_DUPLICATED;

	if (plan->fate & FATE_LOST)
		return find_room_in_bin(queue, plan->length);
	if (!must_hold(queue, ends, plan->fate))
		return inner->ops->reserve(inner, ends, plan->length);
	if (queue->hold.used + twice >= UROCE_IMPAIR_MAX_HELD)
		return NULL;
	plan->held = hold_take(&queue->hold, ends, plan->length);
	if (twice)
		plan->twin = hold_take(&queue->hold, ends, plan->length);
	return plan->held->data;
}

static uint8_t *reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair ends,
			uint32_t length)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct plan *plan = &queue->plans[queue->plan_count];

	follow_settings(queue);
	if (unlikely(queue->plan_count == MAX_PLANS))
		return NULL;
	*plan = (struct plan){
		.number = queue->number, .length = length, .fate = next_fate(queue, ends)};
	plan->data = find_room(queue, ends, plan);
	if (unlikely(plan->data == NULL))
		return NULL;
	queue->plan_count++;
	queue->number += (plan->fate & FATE_NUMBERED) != 0;
	return plan->data;
}

static void cancel(struct uroce_link_queue *link_queue)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	const struct plan *plan = &queue->plans[--queue->plan_count];

	queue->number -= (plan->fate & FATE_NUMBERED) != 0;
	if (plan->twin != NULL)
		hold_give_back(&queue->hold, plan->twin);
	if (plan->held != NULL)
		hold_give_back(&queue->hold, plan->held);
	else if (!(plan->fate & FATE_LOST))
		inner->ops->cancel(inner);
}

static void count(const struct impair_queue *queue, enum counter counter, bool happened)
{
	stats_slot *slab = queue->wrapped.base.slab;

	if (happened && slab != NULL)
		stats_count(&slab[counter], 1);
}

/* The twin is copied first, so one corruption is one drop, and one mark is seen once. */
static void mistreat(struct impair_queue *queue, const struct plan *plan)
{
	if (plan->twin != NULL)
		memcpy(plan->twin->data, plan->data, plan->length);
	if (plan->fate & FATE_CORRUPTED)
		frame_corrupt(plan->data, plan->length, &queue->dice, plan->number);
	if (plan->fate & FATE_MARKED)
		count(queue, CNT_IMPAIR_MARKED, frame_mark(plan->data));
	count(queue, CNT_IMPAIR_LOST, plan->fate & FATE_LOST);
	count(queue, CNT_IMPAIR_DUPLICATED, plan->fate & FATE_DUPLICATED);
	count(queue, CNT_IMPAIR_REORDERED, plan->fate & FATE_REORDERED);
	count(queue, CNT_IMPAIR_CORRUPTED, plan->fate & FATE_CORRUPTED);
	count(queue, CNT_IMPAIR_DELAYED, plan->fate & FATE_DELAYED);
}

static void place(struct impair_queue *queue, const struct plan *plan, uint64_t now)
{
	bool reordered = plan->fate & FATE_REORDERED;

	(reordered ? hold_set_aside : hold_line_up)(&queue->hold, plan->held, now);
	if (plan->twin != NULL)
		(reordered ? hold_set_aside : hold_line_up)(&queue->hold, plan->twin, now);
	/* With one QP impaired, only a frame of that QP counts as passing. */
	if (!reordered && (queue->qpn == 0 || queue->qpn == plan->held->ends.source_qpn))
		hold_rejoin(&queue->hold, now);
}

static struct uroce_flush_result flush(struct uroce_link_queue *link_queue)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	bool holds = queue->hold.used != 0;
	uint64_t now = holds ? host_now(&impair_of(queue)->clock) : 0;

	for (unsigned int i = 0; i < queue->plan_count; i++) {
		const struct plan *plan = &queue->plans[i];

		if (plan->fate & ~FATE_NUMBERED)
			mistreat(queue, plan);
		if (plan->held != NULL)
			place(queue, plan, now);
	}
	queue->plan_count = 0;
	queue->bin_used = 0;
	follow_settings(queue);
	return holds ? hold_flush(&queue->hold, inner, now, queue->delay_ns)
		     : inner->ops->flush(inner);
}

const struct uroce_link_queue_ops impair_queue_ops = {
	.receive = receive,
	.release = wrapper_release,
	.reserve = reserve,
	.cancel = cancel,
	.flush = flush,
	.descriptor = wrapper_descriptor,
};
