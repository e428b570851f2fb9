/* SPDX-License-Identifier: BSD-3-Clause */
/* Watches the link, and takes it down on request. */
#include "device/engine.h"

#define LINK_POLL_NS (100 * NS_PER_MS)

static void poll_link(struct timer *timer)
{
	struct uroce_device *device = container_of(timer, struct uroce_device, link_timer);
	struct transport *transport = &device->engines[0]->transport;
	struct uroce_link_status status = device->link->ops->status(device->link);
	bool up = status.up && !atomic_load(&device->disabled);

	if (atomic_exchange(&device->up, up) != up) {
		port_count(&transport->port, CNT_LINK_DOWNED, !up);
		transport_announce(transport, up ? UROCE_ASYNC_PORT_ACTIVE : UROCE_ASYNC_PORT_ERR,
				   device, NULL);
	}
	atomic_store(&device->shared.speed, status.speed);
	timer_set(&transport->wheel, timer, transport->now + LINK_POLL_NS);
}

void device_watch_link(struct uroce_device *device)
{
	device->link_timer.expired = poll_link;
	poll_link(&device->link_timer);
}

static void look_again(void *device)
{
	device_watch_link(device);
}

void uroce_device_set_link(struct uroce_device *device, bool up)
{
	atomic_store(&device->disabled, !up);
	uroce_engine_call(device->engines[0], look_again, device);
}

/* While the link is disabled, this stands between an engine and its queue, and lets nothing by. */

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

	if (count != 0)
		release(queue, frames, count);
	port_count(&engine->transport.port, DROP_LINK_DOWN, count);
	return 0;
}

/* Frames can't share their room, since some are sealed only before the flush. */
static uint8_t *reserve(struct uroce_link_queue *queue, struct uroce_ends ends, uint32_t length)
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
