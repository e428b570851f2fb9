/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets threads write and read directly at the same time. While several threads post at once, a CQ
 * whose requests go directly is bound to its thread's executor (transport/local/executor.h). Posts
 * and polls for that CQ then share the engine lock. Any that needs the engine ends the binding.
 */
#pragma once

#include "transport/local/executor.h"
#include "verbs/engine/clock.h"
#include "verbs/engine/progress.h"

#include <rte_common.h>

struct executor {
	uint8_t padding[2 * RTE_CACHE_LINE_SIZE]; /* against false sharing */
	struct engine_lock lock;		  /* of the CQs bound to it */
	struct tsc_clock clock;
	struct transport *core; /* valid while a CQ is bound to it */
};

/* A CQ's executor, or NULL. Only the engine lock's owner changes it. */
typedef struct executor *_Atomic executor_binding;

struct executors {
	const struct lock_thread *last_poster;
	unsigned int epoch;   /* rises when the executors open, so that threads that have ended keep
				 none */
	unsigned int threads; /* that have been given an executor in this epoch */
	struct executor all[MAX_EXECUTORS];
	uint8_t padding[2 * RTE_CACHE_LINE_SIZE];
};

/* With the engine lock: before and after the engine sends a post's requests. */
void executors_note_poster(struct executors *executors, struct progress *progress);
void executors_bind(struct executors *executors, struct progress *progress,
		    executor_binding *binding, const struct uroce_qp *qp);

/* Locks the CQ's executor, and returns it. Returns NULL if the CQ has none. */
struct executor *executor_lock_slow(struct engine_lock *engine_lock, executor_binding *binding);

static inline struct executor *executor_lock(struct engine_lock *engine_lock,
					     executor_binding *binding)
{
	if (likely(atomic_load_explicit(binding, memory_order_relaxed) == NULL))
		return NULL;
	return executor_lock_slow(engine_lock, binding);
}

/* Unlocks the executor, takes the engine lock, and ends the CQ's binding. */
void executor_yield_to_engine(struct executor *executor, struct engine_lock *lock,
			      executor_binding *binding);
