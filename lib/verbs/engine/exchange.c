/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Serves a ping-pong of writes, in which each side spins on its memory. Such a program calls us
 * only to post, so the post waits for the peer's answer where the spinning would delay that answer:
 *
 * - The CPU is contended. Each turn would take a whole time slice, so the post sleeps.
 * - The answer comes as a frame, for which the progress thread would have to preempt the
 *   program. So the post polls.
 *
 * A thread stops waiting if its waits are in vain, or if it has other work.
 */
#include <rte_common.h>

#include "base/contention.h"
#include "base/host.h"
#include "uroce_local.h"
#include "uroce_times.h"
#include "verbs/engine/progress.h"

/* A program that only answers does so within this time. */
#define ANSWER_NS (10 * NS_PER_US)
/* Long enough for a peer that has to wake first. */
#define SPIN_NS (50 * NS_PER_US)
/* The turns that show a ping-pong. */
#define MIN_SCORE 4
/* A turn adds 1 to a thread's score, up to the maximum. A needless wait takes the penalty off. */
#define PENALTY 8
/* A sleep in vain costs the program far more, so its penalty grows with each. */
#define SLEEP_PENALTY_FACTOR 8
#define MAX_SLEEP_PENALTY (1 << 24)
#define MAX_SCORE 256

enum answer {
	ANSWER_CAME,
	ANSWER_IS_LATE,
	ANSWER_ABANDONED, /* the device has stopped */
};

static _Thread_local struct {
	int score;
	int sleep_penalty;     /* the latest, since the score was last at its maximum */
	uint64_t waited_until; /* if its latest post has waited for the answer */
} self __attribute__((tls_model("initial-exec")));

static bool counts_as_ping_pong(uint64_t now)
{
	/* A program that takes its time over an answer has other work, and must not be held up. */
	if (self.waited_until != 0 && now > self.waited_until + ANSWER_NS)
		self.score -= PENALTY;
	self.waited_until = 0;
	if (self.score < MAX_SCORE)
		self.score++;
	else
		self.sleep_penalty = 0;
	return self.score >= MIN_SCORE;
}

/* `wait` may be NULL. Returns false if another thread has stopped the device meanwhile. */
static bool unlock_and_wait(struct progress *progress, const struct progress_wait *wait)
{
	struct engine_lock *lock = progress->lock;
	unsigned int run = progress->run;

	engine_unlock(lock);
	if (wait != NULL)
		progress_wait(wait);
	engine_lock(lock);
	return progress->run == run;
}

static enum answer spin_for_answer(struct progress *progress, const struct exchange_turn *turn)
{
	uint64_t deadline = uroce_engine_now(progress->engine) + SPIN_NS;

	while (!exchange_has_answer(turn) && uroce_engine_now(progress->engine) < deadline) {
		if (engine_lock_has_waiters(progress->lock) && !unlock_and_wait(progress, NULL))
			return ANSWER_ABANDONED;
		if (turn->comes_as_frame)
			progress_step_as_poll(progress);
		else
			uroce_engine_begin(progress->engine);
	}
	return exchange_has_answer(turn) ? ANSWER_CAME : ANSWER_IS_LATE;
}

/* An ACK may end a sleep before the answer does. */
static enum answer sleep_for_answer(struct progress *progress, const struct exchange_turn *turn)
{
	struct uroce_link *link = progress->local_link;
	struct progress_wait wait = {.futex = uroce_local_wait_futex(link)};
	uint64_t deadline = uroce_engine_now(progress->engine) + ANSWER_WAIT_NS;

	while (!exchange_has_answer(turn) && uroce_engine_now(progress->engine) < deadline) {
		wait.ns = deadline - uroce_engine_now(progress->engine);
		wait.ticket = uroce_local_prepare_wait(link);
		if (wait.ticket != 0 && !exchange_has_answer(turn) &&
		    !unlock_and_wait(progress, &wait))
			return ANSWER_ABANDONED;
		if (uroce_local_has_frames(link))
			progress_step_as_poll(progress);
		else
			uroce_engine_begin(progress->engine);
	}
	return exchange_has_answer(turn) ? ANSWER_CAME : ANSWER_IS_LATE;
}

static enum answer await_answer(struct progress *progress, const struct exchange_turn *turn,
				unsigned int trusted_peer, bool is_contended)
{
	enum answer answer = ANSWER_IS_LATE;

	if (!is_contended || !uroce_local_shares_cpu(progress->local_link))
		answer = spin_for_answer(progress, turn);
	if (answer != ANSWER_IS_LATE)
		return answer;
	/* Not sooner: a woken thread would delay the peer, who would then wake ours, and so on. */
	progress_see_frames_taken(progress, trusted_peer);
	return is_contended ? sleep_for_answer(progress, turn) : spin_for_answer(progress, turn);
}

bool progress_wait_for_answer(struct progress *progress, const struct exchange_turn *turn,
			      unsigned int trusted_peer)
{
	uint64_t now = uroce_engine_now(progress->engine);
	bool is_contended;

	if (!counts_as_ping_pong(progress->runs.lone_post_ns))
		return false;
	is_contended = cpu_is_contended(now);
	if (!is_contended && !turn->comes_as_frame)
		return false;
	if (await_answer(progress, turn, trusted_peer, is_contended) == ANSWER_CAME) {
		self.waited_until = host_monotonic_ns();
	} else if (is_contended) {
		self.sleep_penalty =
			RTE_MIN(RTE_MAX(self.sleep_penalty, PENALTY) * SLEEP_PENALTY_FACTOR,
				MAX_SLEEP_PENALTY);
		self.score -= self.sleep_penalty;
	} else {
		self.score -= PENALTY;
	}
	return true;
}
