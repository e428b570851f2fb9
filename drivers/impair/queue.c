/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The impairing link's data path. `reserve` decides each frame's fate, and `flush` applies it. If
 * the fate depends on the frame's contents, the frame is built in the delay queue's memory, and
 * `flush` decides too.
 */
#include <string.h>

#include <rte_branch_prediction.h>

#include "impair.h"
#include "link/ecn.h"
#include "link/queue_count.h"

static struct uroce_impair *impair_of(const struct impair_queue *queue)
{
	return container_of(queue->wrapped.wrapper, struct uroce_impair, wrapper);
}

static void sync_settings(struct impair_queue *queue)
{
	struct uroce_impair *impair = impair_of(queue);

	if (likely(!wrapper_has_update(&queue->wrapped)))
		return;
	pthread_mutex_lock(&impair->lock);
	/*
	 * The settings may have changed again. They are read below, so don't restart a second time.
	 */
	wrapper_has_update(&queue->wrapped);
	dice_init(&queue->dice, &impair->settings, queue->index);
	queue->on = uroce_impair_is_on(&impair->settings);
	queue->decides_at_flush = settings_decide_at_flush(&impair->settings);
	queue->filter = (struct filter){
		.qpn = impair->settings.qpn,
		.to = impair->settings.to,
		.op = impair->settings.op,
		.nth = impair->settings.nth,
		.count = impair->sharing.count,
		.skips_uplink = impair->sharing.skips_uplink,
	};
	queue->delay_ns = impair->settings.delay_us * NS_PER_US;
	queue->delayed.memory = queue->memory;
	pthread_mutex_unlock(&impair->lock);
	queue->number = 0;
	/* Cancelling an earlier reservation must not take a number back from the new sequence. */
	for (unsigned int i = 0; i < queue->plan_count; i++)
		queue->plans[i].fate &= ~FATE_NUMBERED;
}

static unsigned int impair_receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
				   unsigned int max)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;

	sync_settings(queue);
	if (!queue->on && queue->delayed.used == 0 && queue->plan_count == 0)
		wrapper_bypass(&queue->wrapped);
	return inner->ops->receive(inner, frames, max);
}

static unsigned int next_fate(const struct impair_queue *queue)
{
	unsigned int fate = dice_fate(&queue->dice, queue->number);

	if (queue->delay_ns != 0 && fate != FATE_LOST)
		fate |= FATE_DELAYED;
	return fate | FATE_NUMBERED;
}

static unsigned int fate_at_reserve(const struct impair_queue *queue, struct uroce_qpn_pair qpns)
{
	if (!queue->on || !filter_takes_qps(&queue->filter, qpns))
		return 0;
	return queue->decides_at_flush ? FATE_UNDECIDED : next_fate(queue);
}

static bool needs_delay_queue(const struct impair_queue *queue, struct uroce_qpn_pair qpns,
			      unsigned int fate)
{
	if (fate & (FATE_DUPLICATED | FATE_REORDERED | FATE_DELAYED | FATE_UNDECIDED))
		return true;
	/*
	 * A frame stays behind those in the delay queue, unless they are another QP's delayed
	 * frames.
	 */
	return queue->delayed.used != 0 && qpns_are_roce(qpns) && queue->delay_ns == 0;
}

static uint8_t *reserve_lost(struct impair_queue *queue, uint32_t length)
{
	uint8_t *room = queue->lost_frames + queue->lost_bytes;

	if (length > sizeof(queue->lost_frames) - queue->lost_bytes)
		return NULL;
	queue->lost_bytes += length;
	return room;
}

static uint8_t *reserve_for_plan(struct impair_queue *queue, struct uroce_qpn_pair qpns,
				 struct plan *plan)
{
	struct uroce_link_queue *inner = queue->wrapped.inner;
	bool may_duplicate =
		(plan->fate & FATE_UNDECIDED) && queue->dice.thresholds[UROCE_IMPAIR_DUP] != 0;
	unsigned int copies = (plan->fate & FATE_DUPLICATED) || may_duplicate ? 2 : 1;

	if (plan->fate & FATE_LOST)
		return reserve_lost(queue, plan->length);
	if (!needs_delay_queue(queue, qpns, plan->fate))
		return inner->ops->reserve(inner, qpns, plan->length);
	if (queue->delayed.used + copies > UROCE_IMPAIR_MAX_DELAYED)
		return NULL;
	plan->delayed = delay_queue_alloc(&queue->delayed, qpns, plan->length);
	if (copies == 2)
		plan->duplicate = delay_queue_alloc(&queue->delayed, qpns, plan->length);
	return plan->delayed->data;
}

static uint8_t *impair_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
			       uint32_t length)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct plan *plan = &queue->plans[queue->plan_count];

	sync_settings(queue);
	if (unlikely(queue->plan_count == MAX_PLANS))
		return NULL;
	*plan = (struct plan){
		.number = queue->number, .length = length, .fate = fate_at_reserve(queue, qpns)};
	plan->data = reserve_for_plan(queue, qpns, plan);
	if (unlikely(plan->data == NULL))
		return NULL;
	queue->plan_count++;
	if (plan->fate & FATE_NUMBERED)
		queue->number++;
	return plan->data;
}

static void impair_cancel(struct uroce_link_queue *link_queue)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	const struct plan *plan = &queue->plans[--queue->plan_count];

	if (plan->fate & FATE_NUMBERED)
		queue->number--;
	if (plan->duplicate != NULL)
		delay_queue_free(&queue->delayed, plan->duplicate);
	if (plan->delayed != NULL)
		delay_queue_free(&queue->delayed, plan->delayed);
	else if (!(plan->fate & FATE_LOST))
		inner->ops->cancel(inner);
}

/* The settings may have changed since the reservation, so every filter is tried again. */
static void decide_fate(struct impair_queue *queue, struct plan *plan)
{
	const struct uroce_frame frame = {.data = plan->data, .length = plan->length};

	plan->fate = 0;
	if (queue->on && filter_takes_qps(&queue->filter, plan->delayed->qpns) &&
	    filter_takes_frame(&queue->filter, &frame)) {
		plan->fate = next_fate(queue);
		plan->number = queue->number++;
	}
	if (plan->duplicate == NULL) {
		plan->fate &= ~FATE_DUPLICATED;
	} else if (!(plan->fate & FATE_DUPLICATED)) {
		delay_queue_free(&queue->delayed, plan->duplicate);
		plan->duplicate = NULL;
	}
	if (plan->fate & FATE_LOST) {
		delay_queue_free(&queue->delayed, plan->delayed);
		plan->delayed = NULL;
	}
}

static void apply_fate(struct impair_queue *queue, const struct plan *plan)
{
	const struct uroce_link_queue *base = &queue->wrapped.base;

	/* Copy the duplicate first, so that one corruption is one drop, and a mark is seen once. */
	if (plan->duplicate != NULL) {
		memcpy(plan->duplicate->data, plan->data, plan->length);
		link_queue_count(base, CNT_IMPAIR_DUPLICATED);
	}
	if (plan->fate & FATE_CORRUPTED) {
		frame_corrupt(plan->data, plan->length, &queue->dice, plan->number);
		link_queue_count(base, CNT_IMPAIR_CORRUPTED);
	}
	if ((plan->fate & FATE_MARKED) &&
	    frame_mark_congested(&(struct uroce_frame){plan->data, plan->length, 0, NULL}))
		link_queue_count(base, CNT_IMPAIR_MARKED);
	if (plan->fate & FATE_LOST)
		link_queue_count(base, CNT_IMPAIR_LOST);
	if (plan->fate & FATE_REORDERED)
		link_queue_count(base, CNT_IMPAIR_REORDERED);
	if (plan->fate & FATE_DELAYED)
		link_queue_count(base, CNT_IMPAIR_DELAYED);
}

static void enqueue_delayed(struct impair_queue *queue, const struct plan *plan, uint64_t now)
{
	if (plan->fate & FATE_REORDERED) {
		delay_queue_reorder(&queue->delayed, plan->delayed, now);
		if (plan->duplicate != NULL)
			delay_queue_reorder(&queue->delayed, plan->duplicate, now);
		return;
	}
	if (plan->fate == 0 && queue->delay_ns != 0)
		delay_queue_append_undelayed(&queue->delayed, plan->delayed);
	else
		delay_queue_append(&queue->delayed, plan->delayed, now);
	if (plan->duplicate != NULL)
		delay_queue_append(&queue->delayed, plan->duplicate, now);
	/* The frame has passed the reordered ones. Those of other QPs or peers don't count. */
	if (filter_takes_qps(&queue->filter, plan->delayed->qpns) &&
	    filter_takes_peer(&queue->filter, &(struct uroce_frame){.data = plan->data}))
		delay_queue_end_reordering(&queue->delayed, now);
}

static struct uroce_flush_result impair_flush(struct uroce_link_queue *link_queue)
{
	struct impair_queue *queue = impair_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	bool has_delayed = queue->delayed.used != 0;
	uint64_t now = has_delayed ? host_now(&impair_of(queue)->clock) : 0;

	sync_settings(queue);
	for (unsigned int i = 0; i < queue->plan_count; i++) {
		struct plan *plan = &queue->plans[i];

		if (plan->fate & FATE_UNDECIDED)
			decide_fate(queue, plan);
		if (plan->fate & ~FATE_NUMBERED)
			apply_fate(queue, plan);
		if (plan->delayed != NULL)
			enqueue_delayed(queue, plan, now);
	}
	queue->plan_count = 0;
	queue->lost_bytes = 0;
	if (has_delayed)
		return delay_queue_flush(&queue->delayed, inner, now, queue->delay_ns);
	return inner->ops->flush(inner);
}

const struct uroce_link_queue_ops impair_queue_ops = {
	.receive = impair_receive,
	.release = wrapper_release,
	.reserve = impair_reserve,
	.cancel = impair_cancel,
	.flush = impair_flush,
	.descriptor = wrapper_descriptor,
};
