/* SPDX-License-Identifier: BSD-3-Clause */
/* While the link is disabled, this stands between an engine and its queue, and lets nothing by. */
#include "device/engine.h"

static struct uroce_engine *engine_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct uroce_engine, blocker.base);
}

static void release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		    unsigned int count)
{
	struct uroce_link_queue *real = engine_of(queue)->queue;

	real->ops->release(real, frames, count);
}

static unsigned int receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct uroce_engine *engine = engine_of(queue);
	unsigned int count = engine->queue->ops->receive(engine->queue, frames, max);

	for (unsigned int i = 0; i < count; i++)
		port_count(&engine->transport.port, DROP_LINK_DOWN,
			   frames[i].mark != UROCE_FRAME_COUNTED);
	if (count != 0)
		release(queue, frames, count);
	return 0;
}

/* Frames can't share their room, since some are sealed only before the flush. */
static uint8_t *reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair ends, uint32_t length)
{
	struct blocker *blocker = &engine_of(queue)->blocker;
	uint32_t room = RTE_ALIGN_CEIL(RTE_MAX(length, (uint32_t)UROCE_MIN_FRAME_ROOM), 8);

	if (room > sizeof(blocker->frames) - blocker->used)
		return NULL;
	blocker->reserved++;
	blocker->latest = blocker->used;
	blocker->used += room;
	return blocker->frames + blocker->latest;
}

static void cancel(struct uroce_link_queue *queue)
{
	struct blocker *blocker = &engine_of(queue)->blocker;

	blocker->reserved--;
	blocker->used = blocker->latest;
}

static struct uroce_flush_result flush(struct uroce_link_queue *queue)
{
	struct uroce_engine *engine = engine_of(queue);
	struct uroce_flush_result result = engine->queue->ops->flush(engine->queue);

	result.refused += engine->blocker.reserved;
	engine->blocker.reserved = 0;
	engine->blocker.used = 0;
	return result;
}

static int descriptor(struct uroce_link_queue *queue)
{
	struct uroce_link_queue *real = engine_of(queue)->queue;

	return real->ops->descriptor(real);
}

const struct uroce_link_queue_ops blocker_ops = {
	.receive = receive,
	.release = release,
	.reserve = reserve,
	.cancel = cancel,
	.flush = flush,
	.descriptor = descriptor,
};
