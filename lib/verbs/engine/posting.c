/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a post does before it returns. It sends its requests. If the program is not in a run of
 * posts, it may make no further call, so the post also sees that its write or read is executed.
 */
#include <rte_common.h>

#include "base/contention.h"
#include "uroce_local.h"
#include "uroce_times.h"
#include "verbs/engine/progress.h"

/* A program that spends longer than this between two calls does more than post. */
#define MAX_RUN_GAP_NS (3 * NS_PER_US)
/* The same if a write of the peer's has come meanwhile, which the program may have waited for. */
#define MAX_TURN_GAP_NS 300
/* So many direct accesses take as long as it takes to wake the peer's thread. */
#define PIPELINED_RUN 8
/* One post sends at most this many packets, which is more than a QP's window. */
#define MAX_PACKETS_PER_POST 1024
/* A program that mostly posts must receive too, so a post steps after this many packets. */
#define MAX_PACKETS_WITHOUT_STEP (2 * PROGRESS_BURST)
/* A program that sends long bursts has no time to poll often. */
#define PACKETS_PER_POLL 16
/* A peer that polls takes a frame well within this time. It is checked twice, this far apart. */
#define TAKE_NS NS_PER_US
#define TAKE_CHECKS 2
#define POSTS_ARE_HELD UINT_MAX

static void set_pipelined(struct progress *progress, bool is_pipelined)
{
	if (likely(progress->runs.is_pipelined == is_pipelined))
		return;
	progress->runs.is_pipelined = is_pipelined;
	if (progress->local_link != NULL)
		transport_set_pipelined(progress->transport, is_pipelined);
}

static void extend_run(struct progress *progress, unsigned int count, bool is_turn)
{
	struct post_runs *runs = &progress->runs;
	uint64_t gap_ns = uroce_engine_now(progress->engine) - runs->last_call_ns;

	/* A program that pauses between long runs stays pipelined. */
	if (unlikely(gap_ns > (is_turn ? MAX_TURN_GAP_NS : MAX_RUN_GAP_NS))) {
		set_pipelined(progress, runs->length >= PIPELINED_RUN);
		runs->length = 0;
	}
	runs->since_poll += count;
	runs->length = RTE_MIN(runs->length + count, (unsigned int)PIPELINED_RUN);
	if (runs->length == PIPELINED_RUN)
		set_pipelined(progress, true);
}

/* Without a spare CPU, frames pay only if the peer's thread gets many for each wake-up. */
inline void progress_end_run(struct progress *progress)
{
	struct post_runs *runs = &progress->runs;

	if (runs->since_poll != 0 && RTE_MAX(runs->since_poll, runs->depth) < PIPELINED_RUN &&
	    unlikely(cpu_was_contended())) {
		set_pipelined(progress, false);
		runs->length = 0;
	}
	runs->since_poll = 0;
}

static void step_in_post(struct progress *progress)
{
	/* Each ACK from another host would wake the thread, unless that is passive. */
	if (progress->sends_batches)
		progress_count_step(progress,
				    1 + progress->runs.packets_since_step / PACKETS_PER_POLL);
	progress->runs.packets_since_step = 0;
	progress_step(progress);
}

static __rte_noinline void send_rest(struct progress *progress, const struct uroce_qp *qp,
				     unsigned int sent)
{
	unsigned int total = sent;

	while (sent != 0 && total < MAX_PACKETS_PER_POST &&
	       transport_has_ready_qps(progress->transport)) {
		sent = uroce_engine_send(progress->engine);
		total += sent;
	}
	progress->runs.packets_since_step += total;
	/* The ACK that opens the window may have come already, and have woken nobody. */
	if (qp_has_unsent(qp))
		step_in_post(progress);
	if (progress->state != PROGRESS_PASSIVE && transport_has_ready_qps(progress->transport))
		progress_set_alarm(progress, sent != 0 ? uroce_engine_now(progress->engine)
						       : uroce_engine_next_timer(progress->engine));
}

/* The peer said that it polls, but it may have turned to polling memory since. */
void progress_see_frames_taken(struct progress *progress, unsigned int proc_slot)
{
	for (unsigned int checks = 0; proc_slot != 0 && checks < TAKE_CHECKS; checks++) {
		uint64_t deadline = uroce_engine_now(progress->engine) + TAKE_NS;

		/* The peer may be waiting here for us, too. */
		do {
			if (progress_step(progress) &&
			    transport_peer_has_all(progress->transport, proc_slot))
				return;
		} while (uroce_engine_now(progress->engine) < deadline);
		if (transport_check_peer(progress->transport, proc_slot, false) != PEER_IS_READING)
			return;
	}
}

static inline bool is_lone_post(const struct progress *progress, unsigned int count)
{
	return !progress->runs.is_pipelined && progress->local_link != NULL && count != 0;
}

static void end_lone_post(struct progress *progress, struct uroce_qp *qp, bool begins_run)
{
	unsigned int trusted = transport_take_trusted_peer(progress->transport);
	struct exchange_turn turn;

	if (uroce_local_has_own_frames(progress->local_link))
		step_in_post(progress);
	if (begins_run && exchange_get_turn(qp, &turn) &&
	    progress_wait_for_answer(progress, &turn, trusted)) {
		progress->runs.last_call_ns = 0;
		return;
	}
	if (begins_run)
		progress_see_frames_taken(progress, trusted);
	uroce_engine_begin(progress->engine);
	progress->runs.last_call_ns = uroce_engine_now(progress->engine);
}

inline unsigned int progress_send_posts(struct progress *progress, const struct uroce_qp *qp,
					unsigned int count)
{
	struct post_runs *runs = &progress->runs;
	unsigned int sent;

	progress_count_call(progress);
	engine_lock_count_post(progress->lock);
	extend_run(progress, count, is_lone_post(progress, count) && exchange_note_post(qp));
	if (!runs->is_pipelined)
		runs->lone_post_ns = uroce_engine_now(progress->engine);
	runs->depth = qp_unpolled_requests(qp);
	if (unlikely(progress->sends_batches) && batching_holds_posts(progress, qp, count))
		return POSTS_ARE_HELD;
	sent = uroce_engine_send(progress->engine);
	if (unlikely(qp_has_unsent(qp)))
		send_rest(progress, qp, sent);
	else
		runs->packets_since_step += sent;
	if (unlikely(runs->packets_since_step >= MAX_PACKETS_WITHOUT_STEP))
		step_in_post(progress);
	progress_end_waits(progress);
	return sent;
}

inline void progress_end_post(struct progress *progress, struct uroce_qp *qp, unsigned int count,
			      unsigned int sent)
{
	struct post_runs *runs = &progress->runs;

	if (is_lone_post(progress, count)) {
		end_lone_post(progress, qp, runs->length <= count);
		return;
	}
	/* A short request takes no time to speak of. */
	if (sent != POSTS_ARE_HELD && (sent != 1 || runs->packets_since_step == 0))
		uroce_engine_begin(progress->engine);
	runs->last_call_ns = uroce_engine_now(progress->engine);
}
