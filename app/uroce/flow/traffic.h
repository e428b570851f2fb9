/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What workers do with their QPs: a sender at the initiator, and a receiver at the target.
 *
 * Where the target verifies, each QP ends a run with a verify query: an empty SEND with immediate.
 * The target replies with another, whose immediate is its number of verify errors.
 */
#pragma once

#include "endpoint.h"
#include "histogram.h"
#include "pattern.h"

#define COMPLETIONS_AT_ONCE 64

/* Room for `depth` messages, and for echoes whose own ACKs are late. */
static inline uint32_t echo_queue_depth(const struct plan *plan)
{
	return 2 * plan->depth + 16;
}

/*
 * What a QP's message holds. The target is not told the sizes that vary, so the pattern then
 * depends on the length, and a message of the wrong length has the wrong content.
 */
static inline struct pattern message_pattern(const struct connection *connection, uint64_t sequence,
					     uint32_t length)
{
	uint64_t stream = connection->index;

	if (connection->worker->plan.sizes_vary)
		stream |= (uint64_t)length << 32;
	return pattern_of(stream, sequence);
}

static inline bool length_is_planned(const struct plan *plan, uint32_t length)
{
	return plan->sizes_vary ? length <= plan->size : length == plan->size;
}

/* The bytes that precede the message in a receive. */
static inline uint32_t receive_overhead(const struct plan *plan)
{
	return plan->type == UROCE_QP_UD ? UROCE_GRH_LENGTH : 0;
}

/* The parameters of a run, which are the same for all workers. */
struct run_params {
	uint64_t count;
	uint64_t duration_ns;
	uint64_t rate;
	uint64_t reply_timeout_ns; /* for an echo or a verify count */
	struct uroce_addr peer;
	uint32_t remote_key;
	uint32_t mtu;
	const struct flow_sizes *sizes;
};

enum sender_command {
	SENDER_RUN = 1 << 0,
	SENDER_STOP = 1 << 1,  /* the user has stopped the flow */
	SENDER_DRAIN = 1 << 2, /* post no more, because another worker has failed */
	SENDER_ABORT = 1 << 3, /* post no more, and flush what is posted */
};

struct results {
	stats_slot messages;
	stats_slot bytes;
	stats_slot errors;
	stats_slot verify_errors;
	stats_slot started_ns;
	stats_slot ended_ns; /* when the last message completed */
	struct histogram latency;
};

/* An initiator's worker. */
struct sender {
	struct worker worker;
	struct run_params run_params;
	STAILQ_HEAD(, connection) ready; /* QPs that may have room */
	struct uroce_send_wr request;	 /* the template for each message */
	double messages_per_ns;
	uint64_t posted;
	uint64_t deadline;   /* of the posting; once `is_overdue`, of the next check */
	uint64_t latency_ns; /* of the latest message, from post to completion */
	uint64_t abort_at;   /* set when a QP has exceeded its retries */
	uint64_t checked_ns; /* the last check for silent QPs */
	uint32_t unfinished; /* QPs */
	uint32_t depth;	     /* the plan's, or less so that a run ends in time */
	uint32_t least_depth;
	uint32_t most_depth;
	bool stopping;
	bool is_overdue;
	struct {
		uint64_t messages;
		uint32_t psns;
	} drained; /* at the last check of an overdue run */

	/* Shared by the engine and the main lcore. */
	atomic_uint commands;
	struct uroce_work command_work;
	struct uroce_work report; /* posted when `running` or `failed` has changed */
	atomic_bool running;
	atomic_bool failed; /* set after `reason` is written, which on_report then reads */
	char reason[FLOW_ERROR_LENGTH];
	struct results results;
};

/* A target's worker. */
struct receiver {
	struct worker worker;
	/* The main lcore posts `count`. The engine then sets `arrived`, and posts `counted`. */
	struct uroce_work count;
	struct uroce_work counted;
	unsigned int steps_waited;
	uint64_t arrived; /* messages, over all runs */
};

static inline void sender_make_ready(struct sender *sender, struct connection *connection)
{
	if (connection->is_ready || connection->finished)
		return;
	connection->is_ready = true;
	STAILQ_INSERT_TAIL(&sender->ready, connection, ready_link);
}

/* sender.c. The two that return a bool say whether they had work. */
void sender_size_queues(const struct plan *plan, struct uroce_qp_init *init);
bool sender_poll_cq(struct sender *sender, uint64_t now);
bool sender_post_ready(struct sender *sender, uint64_t now);

/* run.c, on the main lcore */
void sender_init(struct sender *sender, void (*on_report)(struct uroce_work *work));
void sender_start(struct sender *sender, const struct run_params *run_params);
void sender_command(struct sender *sender, enum sender_command command);
/* run.c, on the worker's engine */
bool sender_poll(struct worker *worker);
void sender_fail(struct sender *sender, const char *reason);
void sender_handle_error(struct sender *sender, struct connection *connection,
			 enum uroce_wc_status wc_status);

/* receiver.c */
void receiver_size_queues(const struct plan *plan, struct uroce_qp_init *init);
int receiver_connected(struct connection *connection);
bool receiver_poll(struct worker *worker);
/* On the main lcore. */
void receiver_init(struct receiver *receiver, void (*on_counted)(struct uroce_work *work));

/* message.c: one message at the initiator, where `verify` is on */
void message_prepare(struct connection *connection, struct uroce_send_wr *request);
bool message_is_valid(const struct connection *connection, const struct uroce_wc *wc);
