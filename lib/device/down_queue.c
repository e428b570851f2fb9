/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * While the link is set down, this queue stands between an engine and the link's queue. It drops
 * what arrives, and discards what is sent.
 */
#include "device/engine.h"

#define FRAME_ALIGNMENT 8

static struct uroce_engine *engine_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct uroce_engine, down_queue.base);
}

static void down_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
			 unsigned int count)
{
	struct uroce_link_queue *real = engine_of(queue)->queue;

	real->ops->release(real, frames, count);
}

static unsigned int down_receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
				 unsigned int max)
{
	struct uroce_engine *engine = engine_of(queue);
	unsigned int count = engine->queue->ops->receive(engine->queue, frames, max);

	for (unsigned int i = 0; i < count; i++)
		if (frames[i].mark != UROCE_FRAME_COUNTED)
			port_count(&engine->transport.port, DROP_LINK_DOWN, 1);
	if (count != 0)
		down_release(queue, frames, count);
	return 0;
}

/* Each frame needs room of its own, since its ICRC may be appended only just before the flush. */
static uint8_t *down_reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns,
			     uint32_t length)
{
	struct down_queue *down = &engine_of(queue)->down_queue;
	uint32_t room =
		RTE_ALIGN_CEIL(RTE_MAX(length, (uint32_t)UROCE_MIN_FRAME_ROOM), FRAME_ALIGNMENT);

	if (room > sizeof(down->buffer) - down->used_bytes)
		return NULL;
	down->reserved_frames++;
	down->latest_offset = down->used_bytes;
	down->used_bytes += room;
	return down->buffer + down->latest_offset;
}

static void down_cancel(struct uroce_link_queue *queue)
{
	struct down_queue *down = &engine_of(queue)->down_queue;

	down->reserved_frames--;
	down->used_bytes = down->latest_offset;
}

static struct uroce_flush_result down_flush(struct uroce_link_queue *queue)
{
	struct uroce_engine *engine = engine_of(queue);
	struct uroce_flush_result result = engine->queue->ops->flush(engine->queue);

	result.refused += engine->down_queue.reserved_frames;
	engine->down_queue.reserved_frames = 0;
	engine->down_queue.used_bytes = 0;
	return result;
}

static int down_descriptor(struct uroce_link_queue *queue)
{
	struct uroce_link_queue *real = engine_of(queue)->queue;

	return real->ops->descriptor(real);
}

const struct uroce_link_queue_ops down_queue_ops = {
	.receive = down_receive,
	.release = down_release,
	.reserve = down_reserve,
	.cancel = down_cancel,
	.flush = down_flush,
	.descriptor = down_descriptor,
};
