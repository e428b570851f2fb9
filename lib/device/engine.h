/* SPDX-License-Identifier: BSD-3-Clause */
/* An engine is one lcore's part of a device: a queue of the link, QPs, timers and a slab. */
#pragma once

#include <rte_ring.h>

#include "device/device.h"
#include "device/rx/hdr_cache.h"
#include "link/bottleneck.h"

/* Takes the place of the link's queue while the link is set down. See down_queue.c. */
struct down_queue {
	struct uroce_link_queue base;
	uint32_t reserved_frames; /* since the last flush */
	uint32_t used_bytes;
	uint32_t latest_offset; /* where the latest reservation begins */
	_Alignas(8) uint8_t buffer[8 * ROCE_MAX_MTU];
};

extern const struct uroce_link_queue_ops down_queue_ops;

/* The arrays of the receive path. They would be too much for the stack of a program's thread. */
struct rx_buffers {
	struct uroce_frame handoff[UROCE_MAX_BURST]; /* waiting for another engine's inbox */
	struct uroce_frame frames[UROCE_MAX_BURST];  /* the present burst */
	struct packet packets[UROCE_MAX_BURST];	     /* its frames that passed the checks */
	struct packet cm_packets[UROCE_MAX_BURST];   /* its packets for the connection manager */
};

struct uroce_engine {
	/* Only the engine's owner writes these. */
	struct uroce_device *device;
	struct uroce_clock clock;
	struct uroce_link_queue *outermost; /* the queue at the top of the link stack */
	struct uroce_link_queue *queue;	    /* the first queue of that stack with no shortcut */
	uint64_t cycles_per_ns;		    /* in fixed point, with CYCLES_SHIFT bits of fraction */
	uint64_t began_ns;		    /* the latest step */
	bool flushes_cheaply;
	bool was_busy;				 /* in the last step */
	bool has_bottleneck;			 /* it is on, or not yet done with */
	const _Atomic uint32_t *setting_changes; /* in the statistics store */
	uint32_t setting_changes_seen;
	bool (*hook)(void *context);
	void *hook_context;
	unsigned int handoff_count;
	struct rte_ring *inbox; /* frames that arrived on other engines; NULL for a lone engine */
	struct hdr_cache hdr_caches[HDR_CACHES];
	struct transport transport;
	struct rx_buffers rx;
	struct down_queue down_queue;
	struct bottleneck bottleneck;
	uint32_t bottleneck_version;

	/* Other threads write these. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct uroce_work *_Atomic work; /* the newest first */
	atomic_bool sleeping;
	atomic_bool stopping;
	int doorbell; /* an eventfd */
};

/* engine.c */
int engine_create(struct uroce_device *device, unsigned int index, unsigned int burst,
		  struct uroce_engine **engine);
void engine_destroy(struct uroce_engine *engine);

/* Ends the loan of received frames, from whichever engine's link queue or bottleneck. */
static inline void engine_release(struct uroce_engine *engine, const struct uroce_frame *frames,
				  unsigned int count)
{
	struct uroce_link_queue *queue = engine->transport.port.queue;

	/* An inbox orders the flag's store before this load. */
	if (unlikely(engine->inbox != NULL &&
		     atomic_load_explicit(&engine->device->had_bottleneck, memory_order_relaxed)))
		bottleneck_release(&engine->bottleneck, queue, frames, count);
	else
		queue->ops->release(queue, frames, count);
}

/* settings.c. Reads the settings of stats/setting.h again. */
void engine_apply_settings(struct uroce_engine *engine);

/* inbox.c. Returns NULL when out of memory. */
struct rte_ring *engine_create_inbox(const struct uroce_allocator *allocator);

/* work.c */

/* Runs the posted work, and returns the number of items. */
unsigned int engine_run_work(struct uroce_engine *engine);
/* Ends the engine's sleep. Call it after giving the engine something to do. */
void engine_wake(struct uroce_engine *engine);
