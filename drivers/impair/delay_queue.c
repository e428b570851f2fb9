/* SPDX-License-Identifier: BSD-3-Clause */
/* Keeps the frames that leave late, twice or out of order, and the frames that follow them. */
#include <string.h>

#include "impair.h"

#define REORDER_WAIT_NS (UROCE_IMPAIR_REORDER_WAIT_US * NS_PER_US)
#define DESTINATIONS ((QPN_MASK >> UROCE_PROC_SLOT_SHIFT) + 2)

void delay_queue_init(struct delay_queue *queue, uint32_t room, bool has_procs)
{
	queue->has_procs = has_procs;
	STAILQ_INIT(&queue->undelayed);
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

void delay_queue_append_undelayed(struct delay_queue *queue, struct delayed_frame *frame)
{
	frame->since = 0;
	STAILQ_INSERT_TAIL(&queue->undelayed, frame, next);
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

/* The frames of one destination keep their order. It is a process slot, or else the uplink. */
static unsigned int destination_of(struct uroce_qpn_pair qpns)
{
	return qpns.is_remote ? DESTINATIONS - 1
			      : (qpns.dest_qpn & QPN_MASK) >> UROCE_PROC_SLOT_SHIFT;
}

/*
 * Returns false if the inner link had no room for a frame that is due. A process that is stopped
 * holds up only the frames for itself.
 */
static bool send_due(struct delay_queue *queue, struct delayed_frames *frames,
		     struct uroce_link_queue *inner, uint64_t now, uint64_t delay_ns)
{
	struct delayed_frames refused = STAILQ_HEAD_INITIALIZER(refused);
	bool is_full[DESTINATIONS] = {false};

	while (!STAILQ_EMPTY(frames) && (queue->has_procs || STAILQ_EMPTY(&refused))) {
		struct delayed_frame *frame = STAILQ_FIRST(frames);
		bool *has_no_room = &is_full[destination_of(frame->qpns)];
		uint8_t *data;

		if (frame->since + delay_ns > now)
			break;
		STAILQ_REMOVE_HEAD(frames, next);
		data = *has_no_room ? NULL : inner->ops->reserve(inner, frame->qpns, frame->length);
		if (data == NULL) {
			*has_no_room = true;
			STAILQ_INSERT_TAIL(&refused, frame, next);
			continue;
		}
		memcpy(data, frame->data, frame->length);
		delay_queue_free(queue, frame);
	}
	if (STAILQ_EMPTY(&refused))
		return true;
	STAILQ_CONCAT(&refused, frames);
	STAILQ_CONCAT(frames, &refused);
	return false;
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
	all_sent = send_due(queue, &queue->undelayed, inner, now, 0);
	all_sent &= send_due(queue, &queue->in_order, inner, now, delay_ns);
	result = inner->ops->flush(inner);
	if (!all_sent)
		result.backlog++;
	else if (!STAILQ_EMPTY(&queue->in_order))
		request_flush(&result, STAILQ_FIRST(&queue->in_order)->since + delay_ns - now);
	if (!STAILQ_EMPTY(&queue->reordered))
		request_flush(&result, queue->reordered_since + REORDER_WAIT_NS - now);
	return result;
}
