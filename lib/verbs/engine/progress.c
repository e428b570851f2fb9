/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that the program's own calls run, and what those calls tell the progress thread. */
#include "verbs/engine/progress.h"

#include <sys/eventfd.h>

#include <rte_common.h>

#include "base/cancel.h"
#include "uroce_local.h"
#include "uroce_times.h"

#define MAX_BURSTS_PER_POST 8
/* A program that mostly posts must receive too, so a post polls after this many packets. */
#define MAX_PACKETS_WITHOUT_POLL (2 * PROGRESS_BURST)

static inline void set_stepping(struct progress *progress, bool is_stepping)
{
	atomic_store_explicit(&progress->is_stepping, is_stepping, memory_order_relaxed);
}

void progress_update_doorbell(struct progress *progress, bool has_completions)
{
	bool should_disarm = !has_completions;

	if (progress->doorbell_is_disarmed == should_disarm)
		return;
	progress->doorbell_is_disarmed = should_disarm;
	uroce_local_arm_doorbell(progress->local_link, !should_disarm);
	/* A frame that came while the doorbell was disarmed has woken nobody. */
	if (!should_disarm)
		uroce_engine_step(progress->engine);
}

bool progress_poll(struct progress *progress)
{
	bool did_work;
	uint64_t polls;
	uint64_t now;

	set_stepping(progress, true);
	did_work = uroce_engine_step(progress->engine);
	set_stepping(progress, false);
	/* Only the lock's owner writes `polls`, so a locked add would buy nothing. */
	polls = atomic_load_explicit(&progress->polls, memory_order_relaxed);
	atomic_store_explicit(&progress->polls, polls + 1, memory_order_relaxed);
	progress->packets_since_poll = 0;
	progress->posts_since_poll = 0;
	atomic_store_explicit(&progress->has_deferred_posts, false, memory_order_relaxed);
	progress_count_call(progress);

	if (did_work) {
		progress->idle_since = 0;
		return false;
	}
	now = uroce_engine_now(progress->engine);
	if (progress->idle_since == 0)
		progress->idle_since = now;
	if (now - progress->idle_since < POLL_YIELD_AFTER_NS)
		return false;
	progress->idle_since = 0;
	return true;
}

void progress_send(struct progress *progress)
{
	for (unsigned int bursts = 0; bursts < MAX_BURSTS_PER_POST; bursts++) {
		unsigned int sent;

		set_stepping(progress, true);
		sent = uroce_engine_send(progress->engine);
		set_stepping(progress, false);
		progress->packets_since_poll += sent;
		if (progress->packets_since_poll >= MAX_PACKETS_WITHOUT_POLL) {
			/* The program itself has not polled, so its run of posts goes on. */
			unsigned int posts = progress->posts_since_poll;

			progress_poll(progress);
			progress->posts_since_poll = posts;
		}
		if (sent != PROGRESS_BURST)
			break;
	}
}

void progress_send_deferred(struct progress *progress)
{
	if (!progress->has_deferred_posts)
		return;
	progress->has_deferred_posts = false;
	for (unsigned int i = 0; i < POSTS_PER_BATCH; i++)
		if (uroce_engine_send(progress->engine) == 0)
			break;
}

void progress_wake(struct progress *progress)
{
	UNCANCELLABLE;

	progress->state = PROGRESS_ARMED;
	eventfd_write(progress->wake_fd, 1);
}

void progress_arm(struct progress *progress)
{
	progress->calls++;
	if (progress->is_hybrid)
		progress_update_doorbell(progress, true);
	progress->is_hybrid = false;
	progress->polls_when_armed = progress->polls;
	progress->armed_wakeups = RTE_MAX(progress->armed_wakeups, MIN_ARMED_WAKEUPS);
	if (progress->state != PROGRESS_ARMED)
		progress_wake(progress);
}
