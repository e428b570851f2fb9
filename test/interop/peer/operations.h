/* SPDX-License-Identifier: BSD-3-Clause */
/* Single operations. Both sides make the same call, and each plays its part and checks it. */
#pragma once

#include "session.h"

enum variant {
	PLAIN,
	LATE_RECEIVE, /* the receive is posted after LATE_RECEIVE_NAKS RNR NAKs */
	BAD_KEY,      /* the responder must refuse the key, which ends the connection's life */
};

#define LATE_RECEIVE_NAKS 3

/* A send, write or read. Each side that has a scatter-gather list gives it `piece_count` entries.
 */
void run_transfer(struct session *session, enum ibv_wr_opcode opcode, uint32_t size,
		  int piece_count, enum variant variant);

struct atomic {
	enum ibv_wr_opcode opcode;
	uint64_t before, compare_add, swap, after;
};

void run_atomic(struct session *session, const struct atomic *atomic, enum variant variant);
