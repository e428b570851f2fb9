/* SPDX-License-Identifier: BSD-3-Clause */
/* Where a message lies in the session's memory, and what its bytes are. */
#pragma once

#include "session.h"

struct message {
	uint8_t *memory;
	uint32_t seed;
	uint32_t span; /* bytes of memory that it and its margins take */
	int piece_count;
	struct ibv_sge pieces[PEER_PIECES];
};

/* Where a message of one piece starts. It is odd on purpose. */
#define MESSAGE_MARGIN 61

/* No byte of a message equals this. */
#define MESSAGE_BACKGROUND 0xee

/* Writes a message's next bytes. `*state` starts as the message's seed. */
void message_generate(uint32_t *state, uint8_t *bytes, uint32_t length);
struct message message_lay_out(const struct session *session, uint32_t size, int piece_count);
/* Writes the message, or only the background that it will land on. */
void message_fill(const struct message *message, bool with_content);
/* Fails unless the memory is as message_fill would leave it, margins and gaps included. */
void message_check(const struct message *message, bool with_content);
