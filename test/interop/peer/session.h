/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connection whose two sides take turns. A turn is passed by an empty send, for which the other
 * side always has a receive posted. The responder has the first turn, and has it again after each
 * operation.
 */
#pragma once

#include "peer.h"

#define MEMORY_SIZE (2 << 20)

struct session {
	const struct options *options;
	struct qp *qp;
	uint8_t *memory;
	struct region ours, theirs;
	uint32_t window_key; /* of the responder's window, if it has one */
	uint32_t mtu;
	uint32_t seed;	       /* of the next message; both sides count alike */
	uint8_t traffic_class; /* of the side sessions that it opens */
};

/* Returns 0, or the reason of a reject. */
int session_open(struct session *session);
/* For the end of a healthy connection, in the responder's turn: lets all sends complete. */
void session_settle(const struct session *session);
void session_disconnect(const struct session *session);

/*
 * A further QP beside the session's, with the same memory. RC and UC are connected by hand, and
 * RC takes turns of its own.
 */
struct session session_open_side(const struct session *session, struct qp_plan plan);
void session_close_side(const struct session *session, const struct session *side);

/* Posts the receive for the other side's next turn. */
void expect_turn(const struct session *session);
/* Passes the turn. Without expect_turn first, the other side's next send finds no receive. */
void give_turn(const struct session *session);
/* Calls expect_turn and then give_turn. */
void pass_turn(const struct session *session);
/* For a turn in which the other side breaks the QP. Prints "flushed" if that flushes the send. */
void give_last_turn(const struct session *session);
void await_turn(const struct session *session);
/* Gives the other side a word, and returns the one that it gave. */
uint32_t exchange_word(const struct session *session, uint32_t word);
/* Returns once the other side has called it too. */
void barrier(const struct session *session);

struct ibv_wc await_completion(const struct session *session, enum queue queue,
			       enum ibv_wc_status status);
void expect_equal(const char *what, uint64_t actual, uint64_t expected);
