/* SPDX-License-Identifier: BSD-3-Clause */
/* The steps that the program's own calls take, and what they tell the thread. */
#include "verbs/engine/progress.h"

#include <sys/eventfd.h>

#include <rte_common.h>

#include "base/cancel.h"
#include "base/host.h"
#include "uroce_times.h"

#define MOST_BURSTS 8

struct progress progress = {.doorbell = -1};

static inline void note_stepping(bool is_stepping)
{
	atomic_store_explicit(&progress.is_stepping, is_stepping, memory_order_relaxed);
}

void progress_share_duty(bool has_completions)
{
	if (progress.is_muted != has_completions)
		return;
	progress.is_muted = !has_completions;
	uroce_local_arm_doorbell(runtime.chain.local, has_completions);
	if (has_completions)
		uroce_engine_step(runtime.engine);
}

bool progress_poll(void)
{
	bool worked;
	uint64_t now;

	note_stepping(true);
	worked = uroce_engine_step(runtime.engine);
	note_stepping(false);
	now = uroce_engine_now(runtime.engine);
	atomic_store_explicit(&progress.polls,
			      atomic_load_explicit(&progress.polls, memory_order_relaxed) + 1,
			      memory_order_relaxed);
	progress.unpolled = progress.run = 0;
	atomic_store_explicit(&progress.has_batch, false, memory_order_relaxed);
	progress_note_call();
	if (worked || progress.idle_since == 0) {
		progress.idle_since = worked ? 0 : now;
		return false;
	}
	if (now - progress.idle_since < POLL_YIELD_AFTER_NS)
		return false;
	progress.idle_since = 0;
	return true;
}

/* What does not fit a few bursts is left to the next steps. */
void progress_send(void)
{
	unsigned int sent = RUNTIME_BURST;

	for (unsigned int bursts = 0; bursts < MOST_BURSTS && sent == RUNTIME_BURST; bursts++) {
		note_stepping(true);
		sent = uroce_engine_send(runtime.engine);
		note_stepping(false);
		progress.unpolled += sent;
		/* A program that mostly posts must receive too. */
		if (progress.unpolled >= 2 * RUNTIME_BURST) {
			unsigned int run = progress.run;

			progress_poll();
			progress.run = run;
		}
	}
}

void progress_send_batch(void)
{
	if (!progress.has_batch)
		return;
	progress.has_batch = false;
	for (unsigned int i = 0; i < POSTS_IN_A_BATCH && uroce_engine_send(runtime.engine) != 0;
	     i++)
		;
}

void progress_wake(void)
{
	UNCANCELLABLE;

	progress.is_dozing = false;
	eventfd_write(progress.doorbell, 1);
}

void progress_listen(void)
{
	progress.calls++;
	if (progress.shares_duty)
		progress_share_duty(true);
	progress.shares_duty = false;
	progress.polls_when_listening = progress.polls;
	progress.credit = RTE_MAX(progress.credit, LEAST_CREDIT);
	if (progress.stands_by || progress.is_dozing)
		progress_wake();
	progress.stands_by = false;
}
