/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the frames that leave late, twice or out of order, and the frames that follow them. */
#include <string.h>

#include "impair.h"

#define REORDER_WAIT_NS (UROCE_IMPAIR_REORDER_WAIT_US * NS_PER_US)

void delay_queue_init(struct delay_queue *queue, uint32_t room)
{
	queue->room = RTE_ALIGN_CEIL(room, RTE_CACHE_LINE_SIZE);
	STAILQ_INIT(&queue->free_frames);
	STAILQ_INIT(&queue->in_order);
	STAILQ_INIT(&queue->reordered);
}

static size_t frame_stride(const struct delay_queue *queue)
{
	return sizeof(struct delayed_frame) + queue->room;
}

size_t delay_queue_memory_size(const struct delay_queue *queue)
{
	return UROCE_IMPAIR_MAX_DELAYED * frame_stride(queue);
}

/* The latest free frame is still in the cache, and memory that is never needed stays untouched. */
struct delayed_frame *delay_queue_alloc(struct delay_queue *queue, struct uroce_qpn_pair qpns,
					uint32_t length)
{
	struct delayed_frame *frame = STAILQ_FIRST(&queue->free_frames);

	if (frame != NULL)
		STAILQ_REMOVE_HEAD(&queue->free_frames, next);
	else
		frame = (struct delayed_frame *)(queue->memory +
						 queue->ever_used++ * frame_stride(queue));
	queue->used++;
	frame->qpns = qpns;
	frame->length = length;
	return frame;
}

void delay_queue_free(struct delay_queue *queue, struct delayed_frame *frame)
{
	STAILQ_INSERT_HEAD(&queue->free_frames, frame, next);
	queue->used--;
}

void delay_queue_append(struct delay_queue *queue, struct delayed_frame *frame, uint64_t now)
{
	frame->since = now;
	STAILQ_INSERT_TAIL(&queue->in_order, frame, next);
}

void delay_queue_reorder(struct delay_queue *queue, struct delayed_frame *frame, uint64_t now)
{
	if (STAILQ_EMPTY(&queue->reordered))
		queue->reordered_since = now;
	STAILQ_INSERT_HEAD(&queue->reordered, frame, next);
}

void delay_queue_end_reordering(struct delay_queue *queue, uint64_t now)
{
	struct delayed_frame *frame;

	for (frame = STAILQ_FIRST(&queue->reordered); frame != NULL;
	     frame = STAILQ_NEXT(frame, next))
		frame->since = now;
	STAILQ_CONCAT(&queue->in_order, &queue->reordered);
}

/* Returns false if the inner link had no room for a frame that is due. */
static bool send_due(struct delay_queue *queue, struct uroce_link_queue *inner, uint64_t now,
		     uint64_t delay_ns)
{
	while (!STAILQ_EMPTY(&queue->in_order)) {
		struct delayed_frame *frame = STAILQ_FIRST(&queue->in_order);
		uint8_t *data;

		if (frame->since + delay_ns > now)
			break;
		data = inner->ops->reserve(inner, frame->qpns, frame->length);
		if (data == NULL)
			return false;
		memcpy(data, frame->data, frame->length);
		STAILQ_REMOVE_HEAD(&queue->in_order, next);
		delay_queue_free(queue, frame);
	}
	return true;
}

static void request_flush(struct uroce_flush_result *result, uint64_t wait_ns)
{
	if (result->wait_ns == 0 || wait_ns < result->wait_ns)
		result->wait_ns = wait_ns;
}

struct uroce_flush_result delay_queue_flush(struct delay_queue *queue,
					    struct uroce_link_queue *inner, uint64_t now,
					    uint64_t delay_ns)
{
	struct uroce_flush_result result;
	bool all_sent;

	if (queue->reordered_since + REORDER_WAIT_NS <= now)
		delay_queue_end_reordering(queue, now);
	all_sent = send_due(queue, inner, now, delay_ns);
	result = inner->ops->flush(inner);
	if (!all_sent)
		result.backlog++;
	else if (!STAILQ_EMPTY(&queue->in_order))
		request_flush(&result, STAILQ_FIRST(&queue->in_order)->since + delay_ns - now);
	if (!STAILQ_EMPTY(&queue->reordered))
		request_flush(&result, queue->reordered_since + REORDER_WAIT_NS - now);
	return result;
}
