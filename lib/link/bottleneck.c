/* SPDX-License-Identifier: BSD-3-Clause */
/* The bottleneck's queue: when a frame leaves, whether it is marked, and whether it finds room. */
#include "link/bottleneck.h"

#include <string.h>

#include <rte_common.h>

#include "base/host.h"
#include "link/ecn.h"
#include "link/queue_count.h"
#include "link/splitmix.h"

/* `free_at` counts fractions of a nanosecond, since a short frame takes only a few. It wraps. */
#define TICKS_PER_NS 256
#define TICKS_PER_BYTE_AT_1_MBPS (UINT64_C(8000) * TICKS_PER_NS)
/* A `free_at` that is this far beyond a full queue is junk, or from before the host's restart. */
#define IMPOSSIBLE_TICKS (10 * NS_PER_SECOND * TICKS_PER_NS)
/* As in the DCQCN paper, one frame in this many is marked at `ecn_max`, and all above it. */
#define FRAMES_PER_MARK 100

static uint64_t ticks_for(const struct bottleneck_settings *settings, uint64_t bytes)
{
	return bytes * TICKS_PER_BYTE_AT_1_MBPS / settings->mbps;
}

/* How long the port is still busy. */
static uint64_t busy_ticks(const struct bottleneck_settings *settings, uint64_t free_at,
			   uint64_t now)
{
	/* If `free_at` is in the past, this wraps round to a huge number. */
	uint64_t ticks = free_at - now * TICKS_PER_NS;

	return ticks <= ticks_for(settings, settings->queue_bytes) + IMPOSSIBLE_TICKS ? ticks : 0;
}

uint64_t bottleneck_depth(const struct bottleneck_settings *settings, uint64_t free_at,
			  uint64_t now)
{
	if (settings->mbps == 0)
		return 0;
	return busy_ticks(settings, free_at, now) * settings->mbps / TICKS_PER_BYTE_AT_1_MBPS;
}

/* Books the frame's time on the wire. An empty queue takes a frame of any length. */
static bool schedule(struct bottleneck *bottleneck, uint32_t length, uint32_t mark, uint64_t now,
		     uint64_t catch_up_ns, uint64_t *due_ns)
{
	const struct bottleneck_settings *settings = &bottleneck->settings;
	uint64_t earliest = now - RTE_MIN(catch_up_ns, now);
	uint64_t ticks, seen, busy;

	*due_ns = now;
	if (settings->mbps == 0)
		return true;
	/* Another process books the time of a frame that it counts. */
	ticks = mark != UROCE_FRAME_COUNTED ? ticks_for(settings, length + BOTTLENECK_FRAMING) : 0;
	/* The word publishes no other data. */
	seen = atomic_load_explicit(bottleneck->free_at, memory_order_relaxed);
	do {
		busy = busy_ticks(settings, seen, now);
		if (busy != 0 && busy + ticks > ticks_for(settings, settings->queue_bytes))
			return false;
		busy = busy_ticks(settings, seen, earliest);
	} while (!atomic_compare_exchange_weak(bottleneck->free_at, &seen,
					       earliest * TICKS_PER_NS + busy + ticks));
	*due_ns = earliest + (busy + ticks) / TICKS_PER_NS;
	return true;
}

static void append(struct bottleneck *bottleneck, struct bottleneck_frame *frame)
{
	STAILQ_INSERT_TAIL(&bottleneck->frames, frame, next);
	bottleneck->held_bytes += frame->length + BOTTLENECK_FRAMING;
	bottleneck->accepted++;
}

static struct bottleneck_frame *take_oldest(struct bottleneck *bottleneck)
{
	struct bottleneck_frame *frame = STAILQ_FIRST(&bottleneck->frames);

	STAILQ_REMOVE_HEAD(&bottleneck->frames, next);
	bottleneck->held_bytes -= frame->length + BOTTLENECK_FRAMING;
	bottleneck->departed++;
	return frame;
}

int bottleneck_enqueue(struct bottleneck *bottleneck, const struct uroce_frame *frame, uint64_t now,
		       uint64_t catch_up_ns)
{
	struct bottleneck_frame *copy;
	uint64_t due_ns;

	if (!schedule(bottleneck, frame->length, frame->mark, now, catch_up_ns, &due_ns))
		return -ENOBUFS;
	copy = host_alloc(bottleneck->allocator, sizeof(*copy) + frame->length);
	if (copy == NULL)
		return -ENOMEM;
	copy->due_ns = due_ns;
	copy->length = frame->length;
	copy->mark = frame->mark;
	memcpy(copy->data, frame->data, frame->length);
	append(bottleneck, copy);
	return 0;
}

/* Random early detection, on the depth that a frame leaves behind. */
static bool should_mark(struct bottleneck *bottleneck, uint64_t now)
{
	const struct bottleneck_settings *settings = &bottleneck->settings;
	uint64_t depth, range;

	if (settings->mbps == 0)
		return false;
	depth = bottleneck_depth(
		settings, atomic_load_explicit(bottleneck->free_at, memory_order_relaxed), now);
	if (depth <= settings->ecn_min || depth > settings->ecn_max)
		return depth > settings->ecn_max;
	range = (uint64_t)FRAMES_PER_MARK * (settings->ecn_max - settings->ecn_min);
	return splitmix_at(bottleneck->seed, bottleneck->throws++) % range <
	       depth - settings->ecn_min;
}

struct bottleneck_frame *bottleneck_dequeue(struct bottleneck *bottleneck, uint64_t now)
{
	struct bottleneck_frame *frame = STAILQ_FIRST(&bottleneck->frames);

	if (frame == NULL || frame->due_ns > now)
		return NULL;
	take_oldest(bottleneck);
	if (!should_mark(bottleneck, now))
		return frame;
	bottleneck->marked_ns = now;
	if (frame_mark_congested(&(struct uroce_frame){frame->data, frame->length, 0, NULL}) &&
	    frame->mark != UROCE_FRAME_COUNTED)
		link_queue_count(&bottleneck->base, CNT_BOTTLENECK_MARKED);
	return frame;
}

void bottleneck_init(struct bottleneck *bottleneck, const struct uroce_allocator *allocator,
		     uint64_t seed)
{
	bottleneck->base.ops = &bottleneck_queue_ops;
	bottleneck->allocator = allocator;
	bottleneck->seed = splitmix_hash(seed);
	STAILQ_INIT(&bottleneck->frames);
}

void bottleneck_configure(struct bottleneck *bottleneck, struct bottleneck_settings settings,
			  _Atomic uint64_t *free_at, uint64_t now)
{
	uint64_t waiting = bottleneck->accepted - bottleneck->departed;

	bottleneck->settings = bottleneck_resolve(settings);
	bottleneck->free_at = free_at;
	/* A new queue has no idle time to make up for. */
	bottleneck->marked_ns = 0;
	for (uint64_t i = 0; i < waiting; i++) {
		struct bottleneck_frame *frame = take_oldest(bottleneck);

		if (frame->due_ns <= now ||
		    schedule(bottleneck, frame->length, frame->mark, now, 0, &frame->due_ns)) {
			append(bottleneck, frame);
			bottleneck->accepted--;
			bottleneck->departed--;
			continue;
		}
		if (frame->mark != UROCE_FRAME_COUNTED)
			link_queue_count(&bottleneck->base, DROP_BOTTLENECK);
		host_free(bottleneck->allocator, frame);
	}
}

unsigned int bottleneck_discard(struct bottleneck *bottleneck)
{
	unsigned int count = 0;

	while (!bottleneck_is_empty(bottleneck)) {
		struct bottleneck_frame *frame = take_oldest(bottleneck);

		count += frame->mark != UROCE_FRAME_COUNTED;
		host_free(bottleneck->allocator, frame);
	}
	return count;
}
