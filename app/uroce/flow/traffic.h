/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * What a flow's engines do with its QPs: the initiator's send, and the target's receive.
 *
 * Where the target verifies, each QP ends a run with an empty send with immediate, which the
 * target answers with another, whose immediate is its number of verify errors.
 */
#pragma once

#include "endpoint.h"
#include "histogram.h"

#define COMPLETIONS_AT_ONCE 64

/* Room for `depth` messages, and for echoes whose own ACKs are late. */
static inline uint32_t echo_queue_depth(const struct plan *plan)
{
	return 2 * plan->depth + 16;
}

/* What a run is to do. The same for all shares. */
struct schedule {
	uint64_t count;
	uint64_t duration_ns;
	uint64_t rate;
	uint64_t patience_ns; /* for a message that the peer owes us */
	struct uroce_addr peer;
	uint32_t remote_key;
};

enum order {
	ORDER_RUN = 1 << 0,
	ORDER_STOP = 1 << 1,  /* the user's word */
	ORDER_DRAIN = 1 << 2, /* post no more, because another share has failed */
	ORDER_ABORT = 1 << 3, /* and flush what is posted */
};

struct results {
	stats_slot messages;
	stats_slot errors;
	stats_slot verify_errors;
	stats_slot started_ns;
	stats_slot ended_ns; /* when the last message completed */
	struct histogram latency;
};

struct sender {
	struct share share;
	struct schedule schedule;
	STAILQ_HEAD(, connection) turns; /* QPs that may have room */
	struct uroce_send_wr request;
	double messages_per_ns;
	uint64_t posted;
	uint64_t deadline;
	uint64_t abort_at; /* once a QP has given the peer up */
	uint64_t watched_ns;
	uint32_t unfinished;
	bool stopping;

	/* Between the engine and the main lcore. */
	atomic_uint orders;
	struct uroce_work obey;
	struct uroce_work report; /* posted when `running` or `failed` has changed */
	atomic_bool running;
	atomic_bool failed; /* publishes `reason` */
	char reason[FLOW_ERROR_LENGTH];
	struct results results;
};

static inline void sender_give_turn(struct sender *sender, struct connection *connection)
{
	if (connection->has_turn || connection->finished)
		return;
	connection->has_turn = true;
	STAILQ_INSERT_TAIL(&sender->turns, connection, turn);
}

/* sender.c; the two return whether they did anything */
void sender_size_queues(const struct plan *plan, struct uroce_qp_init *init);
bool sender_take_completions(struct sender *sender, uint64_t now);
bool sender_take_turns(struct sender *sender, uint64_t now);

/* run.c, from the main lcore */
void sender_init(struct sender *sender, void (*take_report)(struct uroce_work *work));
void sender_start(struct sender *sender, const struct schedule *schedule);
void sender_order(struct sender *sender, enum order order);
/* and on the engine */
bool sender_poll(struct share *share);
void sender_fail(struct sender *sender, const char *reason);
void sender_note_failure(struct sender *sender, struct connection *connection,
			 enum uroce_wc_status wc_status);

/* receiver.c */
void receiver_size_queues(const struct plan *plan, struct uroce_qp_init *init);
int receiver_connected(struct connection *connection);
bool receiver_poll(struct share *share);

/* message.c: one message at the initiator, where `verify` is on */
void message_prepare(struct connection *connection, struct uroce_send_wr *request);
bool message_is_right(const struct connection *connection, const struct uroce_wc *wc);
