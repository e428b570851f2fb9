/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine's side: it copies frames to its ring, and waits for nothing. */
#include <sched.h>

#include <rte_branch_prediction.h>

#include "capture_private.h"

static struct uroce_capture *capture_of(const struct capture_queue *queue)
{
	return container_of(queue->wrapped.wrapper, struct uroce_capture, wrapper);
}

/* `unseen` further frames went by, of which nothing is known. */
static void copy(struct capture_queue *queue, const struct uroce_frame *frames, unsigned int count,
		 unsigned int unseen)
{
	struct uroce_capture *capture = capture_of(queue);

	if (count == 0 || !atomic_load(&capture->on))
		return;
	/* Pairs with tap_shut: it sees us copying, or we see that the capture is off. */
	atomic_store(&queue->copying, true);
	if (likely(atomic_load(&capture->on))) {
		struct record record = {.time = host_monotonic_ns()};
		unsigned int missed = unseen;

		for (unsigned int i = 0; i < count; i++) {
			record.length = frames[i].length;
			record.kept = RTE_MIN(record.length, capture->snaplen);
			missed += !record_push(&queue->ring, record, frames[i].data);
		}
		if (missed != 0)
			queue->missed += missed;
	}
	atomic_store_explicit(&queue->copying, false, memory_order_release);
}

void tap_shut(struct uroce_capture *capture)
{
	atomic_store(&capture->on, false);
	for (unsigned int i = 0; i < capture->wrapper.link.queue_count; i++)
		while (atomic_load(&capture_queue_at(capture, i)->copying))
			sched_yield();
}

static unsigned int receive(struct uroce_link_queue *link_queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct capture_queue *queue = capture_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	unsigned int count;

	wrapper_has_update(&queue->wrapped);
	if (!atomic_load(&capture_of(queue)->on))
		wrapper_step_aside(&queue->wrapped);
	count = inner->ops->receive(inner, frames, max);
	copy(queue, frames, count, 0);
	return count;
}

/* A frame is complete only at the flush, so until then this notes where it is. */
static uint8_t *reserve(struct uroce_link_queue *link_queue, struct uroce_qpn_pair ends,
			uint32_t length)
{
	struct capture_queue *queue = capture_queue_of(link_queue);
	struct uroce_link_queue *inner = queue->wrapped.inner;
	uint8_t *data = inner->ops->reserve(inner, ends, length);

	if (unlikely(data == NULL))
		return NULL;
	if (likely(queue->reserved_count < MAX_RESERVED))
		queue->reserved[queue->reserved_count] =
			(struct uroce_frame){.data = data, .length = length};
	queue->reserved_count++;
	return data;
}

static void cancel(struct uroce_link_queue *link_queue)
{
	struct capture_queue *queue = capture_queue_of(link_queue);

	queue->reserved_count--;
	queue->wrapped.inner->ops->cancel(queue->wrapped.inner);
}

static struct uroce_flush_result flush(struct uroce_link_queue *link_queue)
{
	struct capture_queue *queue = capture_queue_of(link_queue);
	unsigned int noted = RTE_MIN(queue->reserved_count, (unsigned int)MAX_RESERVED);

	copy(queue, queue->reserved, noted, queue->reserved_count - noted);
	queue->reserved_count = 0;
	return queue->wrapped.inner->ops->flush(queue->wrapped.inner);
}

const struct uroce_link_queue_ops tap_ops = {
	.receive = receive,
	.release = wrapper_release,
	.reserve = reserve,
	.cancel = cancel,
	.flush = flush,
	.descriptor = wrapper_descriptor,
};
