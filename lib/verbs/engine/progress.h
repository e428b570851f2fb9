/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Keeps a device's engine running, whatever the program does. The program's posts send, and its
 * empty polls step the engine. The progress thread does the rest: see progress_states.h. Call these
 * functions with the engine lock, except where noted.
 */
#pragma once

#include "base/thread.h"
#include "transport/local/local.h"
#include "uroce.h"
#include "uroce_local.h"
#include "verbs/engine/lock.h"
#include "verbs/engine/progress_states.h"

#define PROGRESS_BURST 32
#define NET_BURST 128 /* on a device over the host's UDP */
#define POSTS_PER_CLOCK_READING 8

/* posting.c. A run is the posts that follow each other with nothing but polls between them. */
struct post_runs {
	uint64_t last_call_ns;	 /* when the latest post or stepping poll ended */
	uint64_t lone_post_ns;	 /* when the latest post outside a pipelined run began */
	unsigned int length;	 /* of the present run, in requests */
	unsigned int since_poll; /* requests */
	unsigned int depth; /* requests of the latest post's QP whose completions are not polled */
	unsigned int packets_since_step;
	bool is_pipelined;
};

/* polling.c */
struct empty_polls {
	uint64_t idle_since;	/* when steps began to find nothing, or 0 */
	uint64_t peers_checked; /* when transport_check_peers last ran */
	bool insists;		/* from the start of a tick, for as long as peers need help */
	bool blocked_forwarder; /* at the latest check */
	uint64_t round;		/* rises when a step does work, and after a wait */
};

/* batching.c */
struct batching {
	unsigned int requests; /* that have been held since the engine last sent */
	uint64_t bytes;
	bool may_outlast_poll;
	uint64_t left_at; /* when the latest call ended, if it was a poll that did work; or 0 */
	unsigned int prompt_returns;
};

struct progress {
	struct engine_lock *lock;
	struct uroce_engine *engine;
	struct transport *transport;
	struct uroce_link *local_link; /* NULL on a DPDK port */
	bool has_remote_peers;
	bool sends_batches; /* the link has the host's stack */

	unsigned int run;		   /* differs after each start, and is 0 after a stop */
	_Atomic enum progress_state state; /* ibv_get_cq_event reads it unlocked */
	unsigned int armed_cqs;
	bool was_called; /* in this tick */
	_Atomic unsigned int
		polls; /* that stepped the engine; the passive thread reads it unlocked */
	unsigned int polls_to_passive;
	unsigned int distrust; /* its next starting value, where other hosts rely on the polls */
	uint64_t passive_since;
	struct post_runs runs;
	struct empty_polls empty;
	struct batching batching;

	bool is_serving; /* the thread steps the engine, and will look for frames before it sleeps
			  */
	atomic_bool has_left_passive; /* since the thread fell asleep */
	bool must_stop;
	uint64_t wakes_at; /* when the thread wakes at the latest; a passive one makes no promise */
	int alarm;	   /* a timerfd, so that the program can move that time without a wake-up */
	uint64_t alarm_at; /* its expiry, which may have passed; UINT64_MAX while it is off */
	struct thread thread;
	/* NULL, or what the thread calls without the lock before each sleep. */
	void (*before_sleep)(void *context);
	void *before_sleep_context;
};

/* A sleep or a yield that a call makes after it has unlocked. */
struct progress_wait {
	const void *futex; /* NULL: a yield */
	uint32_t ticket;
	uint64_t ns;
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

/* progress.c */
/* Moves to the next state, and tells the thread and the peers what they must know of that. */
void progress_handle(struct progress *progress, enum progress_event event);
/* Makes the thread wake at `deadline` at the latest. */
void progress_set_alarm(struct progress *progress, uint64_t deadline);
/* Steps the engine once, and again while it has frames from itself. Returns whether it worked. */
bool progress_step(struct progress *progress);
/* At the end of a verb after which the program may sleep. Leaves nothing for it to do. */
void progress_before_sleep(struct progress *progress);
/* Counts a CQ that has been armed (1) or disarmed (-1). */
void progress_count_armed(struct progress *progress, int change);
/* Tells the local peers that the program polls. */
void progress_publish_polling(struct progress *progress);
/* Starts counting the polls that make the state PROGRESS_PASSIVE. */
void progress_reset_polls(struct progress *progress);

/* batching.c, for a device that `sends_batches`. */
/* Whether the latest `count` requests of `qp` are to wait for more. */
bool batching_holds_posts(struct progress *progress, const struct uroce_qp *qp, unsigned int count);
/* progress_step, for a poll. */
bool batching_step_as_poll(struct progress *progress);
/* Sends what waits for the program's next call. */
void batching_flush(struct progress *progress);

static inline void batching_reset(struct batching *batching)
{
	batching->requests = 0;
	batching->bytes = 0;
	batching->may_outlast_poll = false;
}

/* yielding.c */
/* Whether a thread that must give its CPU away should yield, rather than sleep. */
bool progress_should_yield(struct progress *progress, uint64_t now);
/* Without the lock. */
void progress_wait(const struct progress_wait *wait);

/* After work that may have made a completion, for which another thread may sleep in a poll. */
static inline void progress_end_waits(struct progress *progress)
{
	if (progress->local_link != NULL)
		uroce_local_end_waits(progress->local_link);
}

static inline void progress_count_call(struct progress *progress)
{
	progress->was_called = true;
	if (unlikely(progress->state == PROGRESS_SLEEPING))
		progress_handle(progress, PROGRESS_ON_CALL);
}

/* posting.c. After the first call, the caller posts `count` requests to `qp`. */
static inline void progress_begin_post(struct progress *progress)
{
	/* Reading the clock is a tenth of a post, and a program that polls keeps the time fresh. */
	if (progress->state != PROGRESS_PASSIVE || !progress->runs.is_pipelined ||
	    progress->runs.since_poll % POSTS_PER_CLOCK_READING == 0)
		uroce_engine_begin(progress->engine);
}

unsigned int progress_send_posts(struct progress *progress, const struct uroce_qp *qp,
				 unsigned int count);
/* `sent` is what progress_send_posts has returned. This may unlock for a while. */
void progress_end_post(struct progress *progress, struct uroce_qp *qp, unsigned int count,
		       unsigned int sent);
/* Takes the result of transport_take_trusted_peer, and checks that the peer does poll. */
void progress_see_frames_taken(struct progress *progress, unsigned int proc_slot);
/* For each poll. */
void progress_end_run(struct progress *progress);

/*
 * exchange.c. Returns whether it has waited, and called progress_see_frames_taken if need be. It
 * may unlock for a while.
 */
bool progress_wait_for_answer(struct progress *progress, const struct exchange_turn *turn,
			      unsigned int trusted_peer);

/* polling.c */
/* For a poll that finds completions waiting. */
void progress_count_poll(struct progress *progress);
/* For a step of the program's, which makes the thread needless if it comes often. */
void progress_count_step(struct progress *progress, unsigned int polls);
/* For a poll that finds none: steps the engine, and checks the peers. */
void progress_poll(struct progress *progress);
/* The same without checking the peers. */
void progress_step_as_poll(struct progress *progress);
/*
 * If the CQ is still empty after that. Returns whether the caller should give its CPU away, with
 * progress_wait. `cq_round` belongs to the CQ, and starts as 0.
 */
bool progress_should_wait(struct progress *progress, uint64_t *cq_round,
			  struct progress_wait *wait);
