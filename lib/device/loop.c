/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll loop, and how it rests. */
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "device/engine.h"

/* After this long without work, let another thread have the CPU; after the second, sleep. */
#define YIELD_AFTER_NS (20 * NS_PER_US)
#define SLEEP_AFTER_NS (300 * NS_PER_US)
/* A nap is this share of the time since the last work, so it adds little to any wait. */
#define NAP_SHARE 8
/* Most DPDK ports can't wake us, and then this is the longest that a frame waits. */
#define LONGEST_POLLING_NAP_NS (4 * NS_PER_MS)
#define LONGEST_NAP_NS (100 * NS_PER_MS)

struct nap {
	uint64_t duration;
	unsigned int count;
	struct pollfd *descriptors;
};

static bool has_news(struct uroce_engine *engine)
{
	return atomic_load(&engine->work) != NULL || atomic_load(&engine->stopping) ||
	       (engine->inbox != NULL && !rte_ring_empty(engine->inbox));
}

static void plan_nap(struct uroce_engine *engine, struct nap *nap)
{
	struct uroce_link_queue *queue = engine->transport.port.queue;
	int descriptor = queue->ops->descriptor(queue);
	uint64_t now = uroce_engine_now(engine);
	uint64_t next = uroce_engine_next_timer(engine);

	atomic_store_explicit(&engine->sleeping, true, memory_order_relaxed);
	/* Pairs with the fence in engine_wake. */
	atomic_thread_fence(memory_order_seq_cst);
	nap->duration = RTE_MIN(nap->duration, next > now && !has_news(engine) ? next - now : 0);
	nap->descriptors[nap->count++] = (struct pollfd){.fd = engine->doorbell, .events = POLLIN};
	if (descriptor == UROCE_LINK_MUST_POLL)
		nap->duration = RTE_MIN(nap->duration, LONGEST_POLLING_NAP_NS);
	else if (descriptor == UROCE_LINK_HAS_FRAMES && engine->held_count == 0)
		nap->duration = 0;
	else if (descriptor >= 0 && engine->held_count == 0)
		nap->descriptors[nap->count++] =
			(struct pollfd){.fd = descriptor, .events = POLLIN};
}

static void take_nap(struct uroce_engine *const *engines, unsigned int count, uint64_t idle_ns)
{
	struct pollfd descriptors[2 * count + 1];
	struct nap nap = {RTE_MIN(idle_ns / NAP_SHARE, LONGEST_NAP_NS), 0, descriptors};
	bool rung;

	for (unsigned int i = 0; i < count; i++)
		plan_nap(engines[i], &nap);
	rung = ppoll(descriptors, nap.count, &(struct timespec){.tv_nsec = (long)nap.duration},
		     NULL) > 0;
	for (unsigned int i = 0; i < count; i++) {
		atomic_store_explicit(&engines[i]->sleeping, false, memory_order_relaxed);
		port_count(&engines[i]->transport.port, CNT_SLEEPS, 1);
		if (rung)
			eventfd_read(engines[i]->doorbell, &(eventfd_t){0});
	}
}

void uroce_loop_run(struct uroce_engine *const *engines, unsigned int count, bool busy_poll)
{
	uint64_t last_work = uroce_engine_now(engines[0]);

	for (;;) {
		bool worked = false;
		uint64_t idle_ns;

		for (unsigned int i = 0; i < count; i++) {
			if (atomic_load_explicit(&engines[i]->stopping, memory_order_relaxed))
				return;
			worked |= uroce_engine_step(engines[i]);
		}
		if (worked)
			last_work = 0;
		else if (last_work == 0)
			last_work = uroce_engine_now(engines[0]);
		idle_ns = worked ? 0 : uroce_engine_now(engines[0]) - last_work;
		if (idle_ns >= SLEEP_AFTER_NS && !busy_poll)
			take_nap(engines, count, idle_ns);
		else if (idle_ns >= YIELD_AFTER_NS)
			sched_yield();
	}
}

void uroce_loop_stop(struct uroce_engine *engine)
{
	atomic_store(&engine->stopping, true);
	engine_wake(engine);
}
