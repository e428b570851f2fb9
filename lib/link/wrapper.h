/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What the drivers that wrap another link have in common. A wrapper that has nothing to do takes
 * itself out of the engines' path, and a change of its settings brings it back.
 */
#pragma once

#include <stdatomic.h>

#include <rte_common.h>

#include "base/host.h"
#include "uroce_link.h"

struct wrapper {
	struct uroce_link link;
	struct uroce_link *inner;
	struct uroce_allocator allocator;
	atomic_uint generation; /* rises with each change of the settings */
	atomic_bool is_observer;
};

/*
 * A queue's operations must work even while `shortcut` is set: an outer wrapper still calls them.
 */
struct wrapper_queue {
	struct uroce_link_queue base;
	struct uroce_link_queue *inner;
	struct wrapper *wrapper;
	unsigned int generation; /* of the settings that the engine has last read */
};

struct wrapper_type {
	struct uroce_link_ops link_ops;
	const struct uroce_link_queue_ops *queue_ops;
	size_t size;	   /* of the driver's struct, which begins with a wrapper */
	size_t queue_size; /* of the driver's queue, which begins with a wrapper_queue */
};

/* Returns NULL if there is no memory. If `allocator` is NULL, the C library's is used. */
struct wrapper *wrapper_create(const struct wrapper_type *type, struct uroce_link *inner,
			       const struct uroce_allocator *allocator);
/* The wrapper of that type among those of `link`, or NULL. */
struct wrapper *wrapper_find(const struct wrapper_type *type, struct uroce_link *link);

/* Closes the inner link, and frees the wrapper. */
void wrapper_close(struct wrapper *wrapper);
/* After a change of settings, from any thread: brings every queue back into its engine's path. */
void wrapper_notify(struct wrapper *wrapper);

/* From any thread: says whether the wrapper must see all data as frames. */
void wrapper_set_observer(struct wrapper *wrapper, bool is_observer);

/* Whether the settings have changed since the last call. The engine asks before it reads them. */
static inline bool wrapper_has_update(struct wrapper_queue *queue)
{
	unsigned int generation = atomic_load(&queue->wrapper->generation);

	if (generation == queue->generation)
		return false;
	queue->generation = generation;
	queue->inner->slab = queue->base.slab;
	__atomic_store_n(&queue->base.shortcut, NULL, __ATOMIC_SEQ_CST);
	return true;
}

/* Takes the queue out of its engine's path. The engine calls this when the queue has no work. */
void wrapper_bypass(struct wrapper_queue *queue);

/* Operations that only call the inner link's. */
struct uroce_link_status wrapper_status(struct uroce_link *link);
struct uroce_link_losses wrapper_losses(struct uroce_link *link);
void wrapper_release(struct uroce_link_queue *queue, const struct uroce_frame *frames,
		     unsigned int count);
int wrapper_descriptor(struct uroce_link_queue *queue);
