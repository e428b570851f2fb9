/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a poll of an empty CQ does. It steps the engine, and helps peers that don't read. It sleeps
 * only if another thread needs the CPU, and the program does nothing but poll.
 */
#include <rte_common.h>

#include "base/contention.h"
#include "uroce_local.h"
#include "uroce_times.h"
#include "verbs/engine/progress.h"

/* An idle poller checks its peers this often. A peer that sleeps takes longer to wake. */
#define PEER_CHECK_NS (10 * NS_PER_US)
/* A program that spends longer than this between two polls has other work. */
#define MAX_POLL_GAP_NS 300
/* A sleep lasts the idle time divided by this, in case the program polls other things too. */
#define WAIT_DIVISOR 4
/* Where a CPU is long in coming, pollers wake seldom, or they would starve those that have work. */
#define CPU_DELAYS_PER_WAIT 16
/* A peer that has a CPU answers within this time. */
#define YIELD_AFTER_NS (4 * NS_PER_US)

static void count_towards_passive(struct progress *progress)
{
	if (progress->state != PROGRESS_PASSIVE) {
		if (--progress->polls_to_passive == 0)
			progress_handle(progress, PROGRESS_ON_POLLING);
	} else if (progress->local_link != NULL &&
		   unlikely(!uroce_local_is_polling(progress->local_link))) {
		progress_handle(progress, PROGRESS_ON_STALL);
	}
}

inline void progress_count_poll(struct progress *progress)
{
	progress_count_call(progress);
	progress->empty.idle_since = 0;
	progress_end_run(progress);
	/* While the thread fills the CQ, the program may never find it empty. */
	if (unlikely(progress->is_serving))
		count_towards_passive(progress);
}

static __rte_noinline void check_peers(struct progress *progress, uint64_t now)
{
	struct empty_polls *empty = &progress->empty;

	if (now / PROGRESS_TICK_NS != empty->peers_checked / PROGRESS_TICK_NS)
		empty->insists = true;
	empty->peers_checked = now;
	if (transport_check_peers(progress->transport, empty->insists) != PEER_WAS_HELPED) {
		empty->insists = false;
		return;
	}
	progress_end_waits(progress);
	empty->peers_checked = now - PEER_CHECK_NS;
	empty->round++;
}

inline void progress_count_step(struct progress *progress, unsigned int polls)
{
	count_towards_passive(progress);
	/* Only the lock's owner writes `polls`, so a locked add would buy nothing. */
	atomic_store_explicit(&progress->polls,
			      atomic_load_explicit(&progress->polls, memory_order_relaxed) + polls,
			      memory_order_relaxed);
}

inline void progress_step_as_poll(struct progress *progress)
{
	struct empty_polls *empty = &progress->empty;

	progress_count_call(progress);
	progress_count_step(progress, 1);
	progress_end_run(progress);
	progress->runs.packets_since_step = 0;

	if (unlikely(progress->sends_batches) ? batching_step_as_poll(progress)
					      : progress_step(progress)) {
		empty->idle_since = 0;
		empty->round++;
		/* A long step must not look like a pause of the program's. */
		if (progress->runs.is_pipelined)
			uroce_engine_begin(progress->engine);
	} else if (empty->idle_since == 0) {
		empty->idle_since = uroce_engine_now(progress->engine);
		engine_lock_end_posts(progress->lock);
	}
}

inline void progress_poll(struct progress *progress)
{
	struct empty_polls *empty = &progress->empty;
	uint64_t check_interval = PROGRESS_TICK_NS;
	uint64_t now;

	progress_step_as_poll(progress);
	now = uroce_engine_now(progress->engine);
	progress->runs.last_call_ns = now;
	if (empty->idle_since != 0 && now - empty->idle_since >= PEER_CHECK_NS)
		check_interval = PEER_CHECK_NS;
	if (unlikely(now - empty->peers_checked >= check_interval) && progress->local_link != NULL)
		check_peers(progress, now);
}

/* Returns for how long this thread has done nothing but poll in vain. */
static uint64_t time_spent_spinning(struct progress *progress)
{
	static _Thread_local struct {
		uint64_t since;
		uint64_t left_at;      /* its latest poll */
		uint64_t contended_ns; /* of lock_self, at that time */
	} spin __attribute__((tls_model("initial-exec")));
	uint64_t entered_at = uroce_engine_now(progress->engine);
	uint64_t lock_ns = lock_self.contended_ns - spin.contended_ns;

	if (entered_at - spin.left_at > MAX_POLL_GAP_NS + 2 * lock_ns ||
	    spin.since < progress->empty.idle_since)
		spin.since = entered_at;
	spin.contended_ns = lock_self.contended_ns;
	uroce_engine_begin(progress->engine);
	spin.left_at = uroce_engine_now(progress->engine);
	return entered_at - spin.since;
}

static __rte_noinline bool prepare_wait(struct progress *progress, bool has_gone_round,
					struct progress_wait *wait)
{
	struct empty_polls *empty = &progress->empty;
	struct uroce_link *link = progress->local_link;
	uint64_t now = uroce_engine_now(progress->engine);
	uint64_t idle_ns = now - empty->idle_since;
	uint64_t spun_ns = time_spent_spinning(progress);
	uint64_t next_timer;
	/* A peer that needs this very CPU can't answer while we spin. */
	bool blocks_peer = link != NULL && uroce_local_shares_cpu(link);
	bool blocks_forwarder = blocks_peer && uroce_local_blocks_forwarder(link);
	bool yields;

	empty->blocked_forwarder = blocks_forwarder;
	if (!has_gone_round || spun_ns == 0 || progress->batching.requests != 0 ||
	    (!blocks_peer && spun_ns < YIELD_AFTER_NS) ||
	    (!blocks_forwarder && !cpu_is_contended(now)))
		return false;
	yields = link == NULL || (!blocks_forwarder && progress_should_yield(progress, now) &&
				  idle_ns < POLL_MIN_WAIT_NS);
	if (!yields && !blocks_peer && spun_ns < POLL_SPIN_NS)
		return false;
	empty->round++;
	*wait = (struct progress_wait){0};
	if (yields)
		return true;
	next_timer = RTE_MAX(uroce_engine_next_timer(progress->engine), now);
	wait->ns = RTE_MIN(RTE_MAX(idle_ns / WAIT_DIVISOR, POLL_MIN_WAIT_NS),
			   RTE_MAX(POLL_MAX_WAIT_NS, CPU_DELAYS_PER_WAIT * cpu_delay_ns()));
	wait->ns = RTE_MIN(wait->ns, next_timer - now);
	if (wait->ns > POLL_MAX_WAIT_NS) {
		progress->was_called = false;
		progress_handle(progress, PROGRESS_ON_LONG_WAIT);
	}
	wait->ticket = uroce_local_prepare_wait(link);
	wait->futex = uroce_local_wait_futex(link);
	return wait->ticket != 0;
}

inline bool progress_should_wait(struct progress *progress, uint64_t *cq_round,
				 struct progress_wait *wait)
{
	struct empty_polls *empty = &progress->empty;
	/* Until the program comes back to this CQ, another of its CQs may hold a completion. */
	bool has_gone_round = *cq_round == empty->round;

	*cq_round = empty->round;
	if (empty->idle_since == 0 ||
	    (!cpu_was_contended() && !empty->blocked_forwarder &&
	     uroce_engine_now(progress->engine) - empty->idle_since < POLL_SPIN_NS))
		return false;
	return prepare_wait(progress, has_gone_round, wait);
}
