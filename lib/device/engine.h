/* SPDX-License-Identifier: BSD-3-Clause */
/* One lcore's share of a device. */
#pragma once

#include <rte_ring.h>

#include "device/device.h"
#include "device/hdr_cache.h"

/* Takes the place of the link's queue while the link is set down. */
struct blocker {
	struct uroce_link_queue base;
	uint32_t reserved; /* frames */
	uint32_t used;	   /* bytes */
	uint32_t latest;   /* where the latest reservation begins */
	_Alignas(8) uint8_t frames[8 * ROCE_MAX_MTU];
};

extern const struct uroce_link_queue_ops blocker_ops;

struct uroce_engine {
	struct uroce_device *device;
	struct uroce_clock clock;
	struct uroce_link_queue *outermost;
	struct uroce_link_queue *queue; /* the first of its drivers that has something to do */
	uint64_t cycles_per_ns;		/* in fixed point */
	bool flushes_cheaply;
	bool was_busy; /* in the last step */
	bool (*hook)(void *context);
	void *hook_context;
	struct rte_ring *inbox; /* frames that arrived on other engines; NULL if there are none */
	unsigned int held_count;
	struct hdr_cache hdr_caches[HDR_CACHES];
	struct transport transport;
	struct uroce_frame held[UROCE_MAX_BURST]; /* for other engines, whose inboxes were full */

	/* A step's own. They would be too much for the stack of a program's thread. */
	struct uroce_frame received[UROCE_MAX_BURST];
	struct packet sound[UROCE_MAX_BURST];
	struct packet datagrams[UROCE_MAX_BURST]; /* for the connection manager */

	struct blocker blocker;

	/* Other threads write these. */
	_Alignas(RTE_CACHE_LINE_SIZE) struct uroce_work *_Atomic work; /* the newest first */
	atomic_bool sleeping;
	atomic_bool stopping;
	int doorbell;
};

int engine_create(struct uroce_device *device, unsigned int index, unsigned int burst,
		  struct uroce_engine **engine);
/* For a device with several engines. NULL if there is no memory. */
struct rte_ring *engine_create_inbox(const struct uroce_allocator *allocator);
void engine_destroy(struct uroce_engine *engine);
/* Each returns how much it did. */
unsigned int engine_receive(struct uroce_engine *engine);
unsigned int engine_run_work(struct uroce_engine *engine);
/* Checks, counts, passes on and releases frames that are this engine's. */
void engine_take_frames(struct uroce_engine *engine, struct uroce_frame *frames,
			unsigned int count);
/* After giving an engine something to do. */
void engine_wake(struct uroce_engine *engine);
