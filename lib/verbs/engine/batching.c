/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Decides when packets for other hosts may wait for the program's next call, to leave in one batch:
 * see transport/tx/batching.h. If that call does not come, the progress thread sends them, at the
 * next ACK or tick.
 */
#include "transport/tx/batching.h"

#include <rte_common.h>

#include "uroce_times.h"
#include "verbs/engine/progress.h"

/* A program with fewer requests outstanding probably waits for each. */
#define MIN_BATCHED_DEPTH 16
/* The kernel takes 64 KiB at once, and several of those leave a smaller remainder. */
#define BATCH_BYTES (512 << 10)
/* That many bytes take this many bursts at the smallest MTU. */
#define MAX_FLUSHED_BURSTS (BATCH_BYTES / 256 / NET_BURST)
/* An ACK waits for a program that has come back within this time, this often in a row. */
#define RETURN_NS (5 * NS_PER_US)
#define MIN_PROMPT_RETURNS 4

static void note_call(struct progress *progress)
{
	struct batching *batching = &progress->batching;

	if (batching->left_at == 0)
		return;
	if (uroce_engine_now(progress->engine) > batching->left_at + RETURN_NS)
		batching->prompt_returns = 0;
	else if (batching->prompt_returns < MIN_PROMPT_RETURNS)
		batching->prompt_returns++;
	batching->left_at = 0;
}

static bool will_be_stepped(const struct progress *progress, const struct uroce_qp *qp)
{
	return progress->state == PROGRESS_PASSIVE || qp_expects_ack(qp);
}

bool batching_holds_posts(struct progress *progress, const struct uroce_qp *qp, unsigned int count)
{
	struct batching *batching = &progress->batching;
	const struct post_runs *runs = &progress->runs;
	uint64_t bytes = qp_batch_bytes(qp, count);
	/* With half of the queue in a batch, the peer works on one while we fill the next. */
	uint32_t max_requests = RTE_MAX(qp_send_depth(qp), runs->since_poll) / 2;

	note_call(progress);
	batching->bytes += bytes;
	batching->requests += count;
	if (bytes != 0 && runs->is_pipelined &&
	    RTE_MAX(runs->depth, runs->since_poll) >= MIN_BATCHED_DEPTH &&
	    batching->requests < RTE_MIN(max_requests, (uint32_t)NET_BURST) &&
	    batching->bytes + bytes <= BATCH_BYTES && will_be_stepped(progress, qp)) {
		batching->may_outlast_poll = qp_expects_ack(qp);
		return true;
	}
	batching_reset(batching);
	return false;
}

bool batching_step_as_poll(struct progress *progress)
{
	struct batching *batching = &progress->batching;
	bool did_work;

	if (batching->left_at != 0) {
		uroce_engine_begin(progress->engine);
		note_call(progress);
	}
	transport_allow_holding(progress->transport,
				(batching->prompt_returns == MIN_PROMPT_RETURNS ? HOLD_ACKS : 0) |
					(batching->may_outlast_poll ? HOLD_REQUESTS : 0));
	did_work = progress_step(progress);
	transport_allow_holding(progress->transport, 0);
	if (did_work || !batching->may_outlast_poll)
		batching_reset(batching);
	batching->may_outlast_poll = false;
	if (did_work) {
		uroce_engine_begin(progress->engine);
		batching->left_at = uroce_engine_now(progress->engine);
	}
	return did_work;
}

void batching_flush(struct progress *progress)
{
	if (progress->batching.requests == 0 && !transport_has_held_acks(progress->transport))
		return;
	batching_reset(&progress->batching);
	uroce_engine_begin(progress->engine);
	for (unsigned int i = 0; i < MAX_FLUSHED_BURSTS && uroce_engine_send(progress->engine) != 0;
	     i++)
		;
}
