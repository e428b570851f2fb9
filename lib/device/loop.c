/* SPDX-License-Identifier: BSD-3-Clause */
/* The poll loop, and how an idle loop yields and sleeps. */
#include <poll.h>
#include <sched.h>
#include <sys/eventfd.h>

#include "device/engine.h"
#include "transport/tx/batching.h"
#include "uroce_times.h"

/*
 * Beside a busy engine, an idle one gets every 16th round. It is idle after as many empty steps and
 * LOOP_YIELD_AFTER_NS. Time alone won't do, since one step of another engine can take that long.
 */
#define IDLE_ENGINE_PERIOD 16
/* A sleep lasts an eighth of the time since the last work, so it adds little to any wait. */
#define SLEEP_DIVISOR 8

static bool has_pending_work(struct uroce_engine *engine)
{
	return atomic_load(&engine->work) != NULL || atomic_load(&engine->stopping) ||
	       (engine->inbox != NULL && !rte_ring_empty(engine->inbox));
}

void uroce_engine_prepare_sleep(struct uroce_engine *engine, struct uroce_sleep *sleep_info)
{
	struct uroce_link_queue *queue = engine->transport.port.queue;
	int descriptor = queue->ops->descriptor(queue);
	bool can_receive = engine->handoff_count == 0;
	uint64_t now = uroce_engine_now(engine);
	uint64_t next = uroce_engine_next_timer(engine);

	atomic_store_explicit(&engine->sleeping, true, memory_order_relaxed);
	/* Pairs with the fence in engine_wake. */
	atomic_thread_fence(memory_order_seq_cst);
	*sleep_info = (struct uroce_sleep){
		.longest_ns = RTE_MIN(next > now ? next - now : 0, LOOP_MAX_SLEEP_NS),
		.must_poll = descriptor == UROCE_LINK_MUST_POLL || engine->device->link->must_poll,
		.descriptors = {{.fd = engine->doorbell, .events = POLLIN},
				{.fd = can_receive ? descriptor : -1, .events = POLLIN}},
	};
	if (has_pending_work(engine) || (descriptor == UROCE_LINK_HAS_FRAMES && can_receive))
		sleep_info->longest_ns = 0;
	else if (sleep_info->must_poll)
		sleep_info->longest_ns = RTE_MIN(sleep_info->longest_ns, LOOP_MAX_POLLING_SLEEP_NS);
}

void uroce_engine_finish_sleep(struct uroce_engine *engine, const struct uroce_sleep *sleep_info)
{
	atomic_store_explicit(&engine->sleeping, false, memory_order_relaxed);
	port_count(&engine->transport.port, CNT_SLEEPS, 1);
	if (sleep_info->descriptors[0].revents != 0) {
		eventfd_t rings;

		eventfd_read(engine->doorbell, &rings);
	}
}

static void sleep_on_engines(struct uroce_engine *const *engines, unsigned int count,
			     uint64_t idle_ns)
{
	struct pollfd descriptors[RTE_MAX(count, 1U)][2];
	uint64_t duration = idle_ns / SLEEP_DIVISOR;
	struct uroce_sleep sleep_info;

	for (unsigned int i = 0; i < count; i++) {
		uroce_engine_prepare_sleep(engines[i], &sleep_info);
		duration = RTE_MIN(duration, sleep_info.longest_ns);
		memcpy(descriptors[i], sleep_info.descriptors, sizeof(sleep_info.descriptors));
	}
	ppoll((struct pollfd *)descriptors, 2 * (nfds_t)count,
	      &(struct timespec){.tv_nsec = (long)duration}, NULL);
	for (unsigned int i = 0; i < count; i++) {
		memcpy(sleep_info.descriptors, descriptors[i], sizeof(sleep_info.descriptors));
		uroce_engine_finish_sleep(engines[i], &sleep_info);
	}
}

static void run_until_stopped(struct uroce_engine *const *engines, unsigned int count,
			      bool busy_poll)
{
	uint64_t now = uroce_engine_now(engines[0]);
	uint64_t last_work = now;
	struct {
		uint64_t ns;
		unsigned int round;
	} last_work_of[RTE_MAX(count, 1U)];

	memset(last_work_of, 0, sizeof(last_work_of));
	for (unsigned int round = 0;; round++) {
		bool skips_idle =
			round % IDLE_ENGINE_PERIOD != 0 && now - last_work < LOOP_YIELD_AFTER_NS;
		bool is_idle = true;
		bool blocks_others = false;

		for (unsigned int i = 0; i < count; i++) {
			bool worked;

			if (skips_idle && last_work - last_work_of[i].ns >= LOOP_YIELD_AFTER_NS &&
			    round - last_work_of[i].round > IDLE_ENGINE_PERIOD)
				continue;
			/* Pairs with the store in uroce_loop_stop. */
			if (atomic_load_explicit(&engines[i]->stopping, memory_order_acquire))
				return;
			/* Count the previous step too: only now is its end known. */
			worked = engines[i]->was_busy;
			if (uroce_engine_step(engines[i]))
				worked = true;
			is_idle &= !engines[i]->was_busy;
			blocks_others |= engines[i]->queue->blocks_others;
			now = RTE_MAX(now, uroce_engine_now(engines[i]));
			if (worked) {
				last_work_of[i].ns = now;
				last_work_of[i].round = round;
				last_work = now;
			}
		}
		if (now - last_work >= LOOP_SLEEP_AFTER_NS && !busy_poll)
			sleep_on_engines(engines, count, now - last_work);
		else if (now - last_work >= LOOP_YIELD_AFTER_NS || (blocks_others && is_idle))
			sched_yield();
	}
}

void uroce_loop_run(struct uroce_engine *const *engines, unsigned int count, bool busy_poll)
{
	for (unsigned int i = 0; i < count; i++)
		transport_allow_holding(&engines[i]->transport, HOLD_ACKS);
	run_until_stopped(engines, count, busy_poll);
	for (unsigned int i = 0; i < count; i++)
		transport_allow_holding(&engines[i]->transport, 0);
}

void uroce_loop_stop(struct uroce_engine *engine)
{
	atomic_store(&engine->stopping, true);
	engine_wake(engine);
}
