/* SPDX-License-Identifier: BSD-3-Clause */
/* The bottleneck as a link's queue. What arrives goes through it, and what is sent goes past. */
#include <rte_common.h>

#include "base/host.h"
#include "link/bottleneck.h"
#include "link/queue_count.h"

/* Frames must wait in the queue, and not in the link. But a flood must not keep a step from ending.
 */
#define MAX_BURSTS_PER_STEP 32
/* An engine that is slower than the port leaves frames in the link, beyond a queue and this. */
#define MAX_OVERDUE_BYTES (256U << 10)

/* Its address is the handle of every frame that a bottleneck lends. */
static const char lent_by_bottleneck;

static struct bottleneck *bottleneck_of(struct uroce_link_queue *queue)
{
	return container_of(queue, struct bottleneck, base);
}

/*
 * Paced senders and their receivers run in turns, if they share CPUs. Their frames then come in
 * bursts, between which a port would stand idle. So while it marks, it makes up for those gaps, as
 * the burst of a software shaper does.
 */
static uint64_t catch_up_ns(const struct bottleneck *bottleneck, uint64_t now)
{
	bool is_congested =
		bottleneck->marked_ns != 0 && now - bottleneck->marked_ns < BOTTLENECK_CONGESTED_NS;

	return is_congested ? BOTTLENECK_CATCH_UP_NS : 0;
}

/* Returns the number of frames that the link had. `frames` is only scratch space. */
static unsigned int accept_burst(struct bottleneck *bottleneck, struct uroce_frame *frames,
				 unsigned int max)
{
	struct uroce_link_queue *inner = bottleneck->inner;
	unsigned int count = inner->ops->receive(inner, frames, max);
	uint64_t now;

	if (count == 0)
		return 0;
	now = host_now(bottleneck->clock);
	for (unsigned int i = 0; i < count; i++) {
		int error = bottleneck_enqueue(bottleneck, &frames[i], now,
					       catch_up_ns(bottleneck, now));

		/* After a time off the CPU, an old `now` would make the queue look longer. */
		if (error == -ENOBUFS) {
			now = host_now(bottleneck->clock);
			error = bottleneck_enqueue(bottleneck, &frames[i], now, 0);
		}
		if (error != 0 && frames[i].mark != UROCE_FRAME_COUNTED)
			link_queue_count(&bottleneck->base, DROP_BOTTLENECK);
	}
	inner->ops->release(inner, frames, count);
	return count;
}

static unsigned int receive(struct uroce_link_queue *queue, struct uroce_frame *frames,
			    unsigned int max)
{
	struct bottleneck *bottleneck = bottleneck_of(queue);
	uint64_t limit = (uint64_t)bottleneck->settings.queue_bytes + MAX_OVERDUE_BYTES;
	struct bottleneck_frame *frame;
	unsigned int count = 0;
	uint64_t now;

	for (unsigned int i = 0; i < MAX_BURSTS_PER_STEP && bottleneck->held_bytes < limit; i++)
		if (accept_burst(bottleneck, frames, max) == 0)
			break;
	if (bottleneck_is_empty(bottleneck))
		return 0;
	now = host_now(bottleneck->clock);
	while (count < max && (frame = bottleneck_dequeue(bottleneck, now)) != NULL)
		frames[count++] = (struct uroce_frame){frame->data, frame->length, frame->mark,
						       (void *)&lent_by_bottleneck};
	return count;
}

void bottleneck_release(const struct bottleneck *bottleneck, struct uroce_link_queue *link,
			const struct uroce_frame *frames, unsigned int count)
{
	for (unsigned int first = 0, end = 0; first < count; first = ++end) {
		/* The link's frames go back in bursts, since this runs after `off` too. */
		while (end < count && frames[end].handle != &lent_by_bottleneck)
			end++;
		if (end != first)
			link->ops->release(link, &frames[first], end - first);
		if (end != count)
			host_free(bottleneck->allocator,
				  frames[end].data - offsetof(struct bottleneck_frame, data));
	}
}

static void release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		    unsigned int count)
{
	bottleneck_release(bottleneck_of(queue), bottleneck_of(queue)->inner, frames, count);
}

static uint8_t *reserve(struct uroce_link_queue *queue, struct uroce_qpn_pair qpns, uint32_t length)
{
	struct uroce_link_queue *inner = bottleneck_of(queue)->inner;

	return inner->ops->reserve(inner, qpns, length);
}

static void cancel(struct uroce_link_queue *queue)
{
	struct uroce_link_queue *inner = bottleneck_of(queue)->inner;

	inner->ops->cancel(inner);
}

static struct uroce_flush_result flush(struct uroce_link_queue *queue)
{
	struct uroce_link_queue *inner = bottleneck_of(queue)->inner;

	return inner->ops->flush(inner);
}

uint64_t bottleneck_wait_ns(const struct bottleneck *bottleneck)
{
	const struct bottleneck_frame *frame = STAILQ_FIRST(&bottleneck->frames);
	uint64_t now;

	if (frame == NULL)
		return UINT64_MAX;
	now = host_now(bottleneck->clock);
	return frame->due_ns > now ? frame->due_ns - now : 0;
}

static int descriptor(struct uroce_link_queue *queue)
{
	struct uroce_link_queue *inner = bottleneck_of(queue)->inner;

	if (bottleneck_wait_ns(bottleneck_of(queue)) == 0)
		return UROCE_LINK_HAS_FRAMES;
	return inner->ops->descriptor(inner);
}

const struct uroce_link_queue_ops bottleneck_queue_ops = {
	.receive = receive,
	.release = release,
	.reserve = reserve,
	.cancel = cancel,
	.flush = flush,
	.descriptor = descriptor,
};
