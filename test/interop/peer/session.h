/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A connection whose two ends take turns. A turn is passed by an empty send, for which the other
 * end always has a receive posted. The responder has the first turn.
 */
#pragma once

#include "peer.h"

#define MEMORY_SIZE (2 << 20)

struct session {
	const struct options *options;
	uint8_t *memory;
	struct region ours, theirs;
	uint32_t mtu;
	uint32_t seed; /* of the next message; both ends count alike */
};

/* Returns 0, or the reason of a reject. */
int session_open(struct session *session);
/* For the end of a healthy connection, in the responder's turn: lets all sends complete. */
void session_settle(const struct session *session);
void session_disconnect(const struct session *session);

void expect_turn(void);
/* Without expect_turn before it, the other end's next send finds no receive. */
void give_turn(void);
/* Both of the above. */
void pass_turn(void);
void await_turn(void);

struct ibv_wc await_completion(enum queue queue, enum ibv_wc_status status);
void expect_equal(const char *what, uint64_t actual, uint64_t expected);
