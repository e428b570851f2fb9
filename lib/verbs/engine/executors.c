/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/engine/executors.h"

#include "uroce_times.h"

/* A post that begins so soon after another thread's call has waited for that call. */
#define CONCURRENT_NS (3 * NS_PER_US)

static __rte_noinline void bind_to_own_executor(struct executors *executors,
						struct progress *progress,
						executor_binding *binding)
{
	static _Thread_local struct {
		unsigned int epoch;
		unsigned int index;
	} own __attribute__((tls_model("initial-exec")));
	struct executor *executor;

	/* Threads beyond MAX_EXECUTORS share one. */
	if (own.epoch != executors->epoch) {
		own.epoch = executors->epoch;
		own.index = executors->threads++ % MAX_EXECUTORS;
	}
	executor = &executors->all[own.index];
	executor->core = executor_get(progress->transport, own.index);
	if (executor->core == NULL)
		return;
	executor->clock.lock = &executor->lock;
	engine_lock_add_sharer(progress->lock, &executor->lock);
	*binding = executor;
}

inline void executors_note_poster(struct executors *executors, struct progress *progress)
{
	if (likely(executors->last_poster == &lock_self))
		return;
	executors->last_poster = &lock_self;
	/* A checker that must be told of each lock knows no shared ones. */
	if (uroce_engine_now(progress->engine) - progress->runs.last_call_ns < CONCURRENT_NS &&
	    !progress->lock->tells_checkers && executors_keep_open(progress->transport)) {
		executors->epoch++;
		executors->threads = 0;
	}
}

inline void executors_bind(struct executors *executors, struct progress *progress,
			   executor_binding *binding, const struct uroce_qp *qp)
{
	if (unlikely(executors_suit(qp)) && *binding == NULL)
		bind_to_own_executor(executors, progress, binding);
}

struct executor *executor_lock_slow(struct engine_lock *engine_lock, executor_binding *binding)
{
	for (;;) {
		struct executor *executor = *binding;

		if (executor == NULL)
			return NULL;
		engine_lock_shared(engine_lock, &executor->lock);
		if (likely(*binding == executor))
			return executor;
		engine_unlock(&executor->lock);
	}
}

void executor_yield_to_engine(struct executor *executor, struct engine_lock *lock,
			      executor_binding *binding)
{
	engine_unlock(&executor->lock);
	engine_lock(lock);
	*binding = NULL;
}
