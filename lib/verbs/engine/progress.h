/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides who steps a device's engine. While the program polls a CQ, its own calls step the engine,
 * and the progress thread is passive. Otherwise the progress thread sleeps on the link, and steps
 * the engine when a frame arrives. Call these functions with the engine lock, except where noted.
 */
#pragma once

#include "base/thread.h"
#include "uroce.h"
#include "verbs/engine/lock.h"

#define PROGRESS_BURST 32
/* After a step, this many posts are sent at once. Later ones may be deferred and batched. */
#define POSTS_SENT_AT_ONCE 2
#define POSTS_PER_BATCH 16
#define MIN_ARMED_WAKEUPS 4U

enum progress_state {
	/* The thread wakes for each frame, and at least once in PROGRESS_TICK_NS. */
	PROGRESS_ARMED,
	/* The thread wakes for each frame, with no tick. A call that sets a timer wakes it. */
	PROGRESS_SLEEPING,
	/* The thread leaves the frames to the program, and checks each tick that it still polls. */
	PROGRESS_PASSIVE,
};

struct progress {
	struct engine_lock *lock;
	struct uroce_engine *engine;
	struct uroce_link *local_link; /* NULL on a DPDK port */

	/* What the program does. The passive thread reads the atomic fields without the lock. */
	_Atomic uint64_t polls;	   /* steps that its calls have run */
	uint64_t polls_when_armed; /* as of the last progress_arm */
	uint64_t calls;		   /* its polls and posts, and the events that were queued for it */
	uint64_t idle_since;	   /* when its polls began to find nothing, or 0 */
	unsigned int packets_since_poll;
	unsigned int posts_since_poll;
	atomic_bool is_stepping;
	atomic_bool has_deferred_posts;

	/* What the thread does. */
	enum progress_state state;
	/* Wake-ups left before the thread goes passive, if the program keeps making calls. */
	unsigned int armed_wakeups;
	/*
	 * The program keeps turning from polling a CQ to spinning on memory. So the thread stays
	 * armed, and the link's doorbell is disarmed only while the program polls an empty CQ.
	 */
	bool is_hybrid;
	bool doorbell_is_disarmed;
	bool must_stop;
	int wake_fd; /* an eventfd */
	struct thread thread;
};

/* progress_thread.c */
int progress_start(struct progress *progress, struct engine_lock *lock, struct uroce_engine *engine,
		   struct uroce_link *local_link);
/* The thread will step no more. */
void progress_stop(struct progress *progress);
/* After progress_stop, without the lock. */
void progress_join(struct progress *progress);
/* After progress_join, or in the child of a fork. */
void progress_close(struct progress *progress);

/* Wakes the thread, which is then armed. */
void progress_wake(struct progress *progress);
/* Makes sure that the thread is armed, because the program may be about to sleep. */
void progress_arm(struct progress *progress);

static inline void progress_count_call(struct progress *progress)
{
	progress->calls++;
	if (unlikely(progress->state == PROGRESS_SLEEPING))
		progress_wake(progress);
}

/* Steps the engine for a poll. Returns whether the caller should yield its CPU after unlocking. */
bool progress_poll(struct progress *progress);
/*
 * After each poll in hybrid mode. Disarms the doorbell while polls find nothing, because each
 * needless wake-up makes the scheduler slower to give the thread the CPU the next time.
 */
void progress_update_doorbell(struct progress *progress, bool has_completions);

/* Sends a few bursts of what is posted. The rest is left to the next steps. */
void progress_send(struct progress *progress);
/* Before anything that could end a QP or an MR. An adapter would have sent these posts by now. */
void progress_send_deferred(struct progress *progress);

/*
 * Returns whether this post is to be sent at once. Each flush takes a cache line back from the
 * peer, and the next packet waits for that line. So while the program polls, a long run of posts is
 * sent in batches.
 */
static inline bool progress_begin_post(struct progress *progress)
{
	unsigned int posts = ++progress->posts_since_poll;

	if (posts > POSTS_SENT_AT_ONCE && posts % POSTS_PER_BATCH != 0 &&
	    progress->state == PROGRESS_PASSIVE)
		return false;
	uroce_engine_begin(progress->engine);
	return true;
}

static inline void progress_end_post(struct progress *progress, bool sends_now)
{
	if (sends_now)
		progress_send(progress);
	else
		atomic_store_explicit(&progress->has_deferred_posts, true, memory_order_relaxed);
	progress_count_call(progress);
}
