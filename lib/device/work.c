/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Lets other threads post work to an engine. The queue is a list through the work items, and not a
 * ring. So it is never full, and two engines can post to each other without waiting.
 */
#include <semaphore.h>
#include <sys/eventfd.h>

#include "base/cancel.h"
#include "device/engine.h"

void engine_wake(struct uroce_engine *engine)
{
	/*
	 * Pairs with the fence in uroce_engine_prepare_sleep. Either the engine sees the caller's
	 * new work, or the caller sees `sleeping`.
	 */
	atomic_thread_fence(memory_order_seq_cst);
	if (atomic_load_explicit(&engine->sleeping, memory_order_relaxed) &&
	    atomic_exchange(&engine->sleeping, false)) {
		UNCANCELLABLE;

		eventfd_write(engine->doorbell, 1);
	}
}

void uroce_engine_post(struct uroce_engine *engine, struct uroce_work *work)
{
	/* Pairs with the exchange in engine_run_work. */
	if (__atomic_exchange_n(&work->queued, true, __ATOMIC_ACQ_REL))
		return;
	work->next = atomic_load_explicit(&engine->work, memory_order_relaxed);
	while (!atomic_compare_exchange_weak(&engine->work, &work->next, work))
		;
	engine_wake(engine);
}

unsigned int engine_run_work(struct uroce_engine *engine)
{
	UNCANCELLABLE;
	struct uroce_work *newest = atomic_exchange(&engine->work, NULL);
	struct uroce_work *oldest = NULL;
	unsigned int count = 0;

	/* Reverse the list, so that the items run in the order of posting. */
	while (newest != NULL) {
		struct uroce_work *work = newest;

		newest = work->next;
		work->next = oldest;
		oldest = work;
	}
	for (; oldest != NULL; count++) {
		struct uroce_work *work = oldest;

		oldest = work->next;
		/*
		 * An exchange and not a store, to pair with the one in uroce_engine_post. A poster
		 * that found the item queued relies on this run to see what it wrote before.
		 */
		(void)__atomic_exchange_n(&work->queued, false, __ATOMIC_ACQ_REL);
		work->run(work);
	}
	return count;
}

struct engine_call {
	struct uroce_work work;
	void (*function)(void *argument);
	void *argument;
	sem_t done;
};

static void run_engine_call(struct uroce_work *work)
{
	struct engine_call *call = container_of(work, struct engine_call, work);

	call->function(call->argument);
	sem_post(&call->done);
}

void uroce_engine_call(struct uroce_engine *engine, void (*function)(void *), void *argument)
{
	struct engine_call call = {
		.work.run = run_engine_call, .function = function, .argument = argument};

	sem_init(&call.done, 0, 0);
	uroce_engine_post(engine, &call.work);
	while (sem_wait(&call.done) != 0)
		;
	sem_destroy(&call.done);
}
