/* SPDX-License-Identifier: BSD-3-Clause */
/* The capturing link's data path. An engine copies frames to its ring, and waits for nothing. */
#include <sched.h>

#include <rte_branch_prediction.h>

#include "capture_private.h"

static struct uroce_capture *capture_of(const struct capture_queue *queue)
{
	return container_of(queue->wrapped.wrapper, struct uroce_capture, wrapper);
}

/* `untracked` further frames were sent that `reserved` had no room for. They count as missed. */
static void copy_frames(struct capture_queue *queue, const struct uroce_frame *frames,
			unsigned int count, unsigned int untracked)
{
	struct uroce_capture *capture = capture_of(queue);

	if (count == 0 || !atomic_load(&capture->on))
		return;
	/* Pairs with capture_stop_engines: either it sees `copying`, or we see the capture off. */
	atomic_store(&queue->copying, true);
	if (likely(atomic_load(&capture->on))) {
		struct record record = {.time = host_monotonic_ns()};
		unsigned int missed = untracked;

		for (unsigned int i = 0; i < count; i++) {
			record.length = frames[i].length;
			record.kept = RTE_MIN(record.length, capture->snaplen);
			if (!record_push(&queue->ring, record, frames[i].data))
				missed++;
		}
		if (missed != 0)
			queue->missed += missed;
	}
	/* Pairs with the load in capture_stop_engines, after which the ring may be freed. */
	atomic_store_explicit(&queue->copying, false, memory_order_release);
}

void capture_stop_engines(struct uroce_capture *capture)
{
	wrapper_set_observer(&capture->wrapper, false);
	atomic_store(&capture->on, false);
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++)
		while (atomic_load(&capture_queue_at(capture, i)->copying))
			sched_yield();
}

static unsigned int capture_receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
				    unsigned int max)
{
	struct capture_queue *queue = capture_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	unsigned int count;

	wrapper_has_update(&queue->wrapped);
	if (!atomic_load(&capture_of(queue)->on))
		wrapper_bypass(&queue->wrapped);
	count = inner->ops->receive(inner, frames, max);
	copy_frames(queue, frames, count, 0);
	return count;
}

/* A frame is complete only at the flush, so this only records where its buffer is. */
static uint8_t *capture_reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair qpns,
				uint32_t length)
{
	struct capture_queue *queue = capture_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	uint8_t *data;

	/* A post may come before the first step, and the inner link needs its slab to count it. */
	wrapper_has_update(&queue->wrapped);
	data = inner->ops->reserve(inner, qpns, length);
	if (unlikely(data == NULL))
		return NULL;
	if (likely(queue->reserved_count < MAX_RESERVED))
		queue->reserved[queue->reserved_count] =
			(struct uroce_frame){.data = data, .length = length};
	queue->reserved_count++;
	return data;
}

static void capture_cancel(struct uroce_link_queue *link_queue)
{
	struct capture_queue *queue = capture_queue_of(link_queue);

	queue->reserved_count--;
	queue->wrapped.inner->ops->cancel(queue->wrapped.inner);
}

static struct uroce_flush_result capture_flush(struct uroce_link_queue *link_queue)
{
	struct capture_queue *queue = capture_queue_of(link_queue);
	unsigned int tracked = RTE_MIN(queue->reserved_count, (unsigned int)MAX_RESERVED);

	copy_frames(queue, queue->reserved, tracked, queue->reserved_count - tracked);
	queue->reserved_count = 0;
	return queue->wrapped.inner->ops->flush(queue->wrapped.inner);
}

const struct uroce_link_queue_ops capture_queue_ops = {
	.receive = capture_receive,
	.release = wrapper_release,
	.reserve = capture_reserve,
	.cancel = capture_cancel,
	.flush = capture_flush,
	.descriptor = wrapper_descriptor,
};
