/* SPDX-License-Identifier: BSD-3-Clause */
/* What ibv_post_send and ibv_wr_complete do around their calls of uroce_post_send. */
#pragma once

#include "verbs/ibv/objects.h"

static inline executor_binding *binding_of(const struct qp *qp)
{
	return &cq_of(qp->ibv.send_cq)->executor;
}

/*
 * Takes what executor_lock has returned, and locks for at most `count` requests. Returns the
 * executor that takes them, or NULL for the engine.
 */
static __rte_always_inline struct executor *post_begin(struct qp *qp, struct executor *executor,
						       unsigned int count)
{
	struct verbs_device *dev = qp->object.dev;

	if (likely(executor == NULL))
		engine_lock(&dev->lock);
	else if (executor_begin(executor->core, qp->core, count, tsc_clock_now(&executor->clock)))
		return executor;
	else
		executor_yield_to_engine(executor, &dev->lock, binding_of(qp));
	progress_begin_post(&dev->progress);
	return NULL;
}

/* Sends the `count` requests that were posted, and unlocks. */
static __rte_always_inline void post_end(struct qp *qp, struct executor *executor,
					 unsigned int count)
{
	struct verbs_device *dev = qp->object.dev;
	unsigned int sent;

	if (unlikely(executor != NULL)) {
		cq_of(qp->ibv.send_cq)->empty_polls = 0;
		engine_lock_count_post(&executor->lock);
		if (executor_end(qp->core)) {
			engine_unlock(&executor->lock);
			return;
		}
		executor_yield_to_engine(executor, &dev->lock, binding_of(qp));
		progress_begin_post(&dev->progress);
		executor_hand_back(qp->core);
	}
	executors_note_poster(&dev->executors, &dev->progress);
	sent = progress_send_posts(&dev->progress, qp->core, count);
	executors_bind(&dev->executors, &dev->progress, binding_of(qp), qp->core);
	progress_end_post(&dev->progress, qp->core, count, sent);
	engine_unlock(&dev->lock);
}
