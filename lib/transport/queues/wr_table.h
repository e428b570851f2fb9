/* SPDX-License-Identifier: BSD-3-Clause */
/* What each kind of work request sends, and how it completes. doc/architecture.md has a recipe. */
#pragma once

#include "uroce_transport.h"
#include "wire/opcode.h"

#define WR_OPCODES 32 /* the bits of `wr_opcodes` in struct qp_type_info */

/* A packet's place in its message. */
enum packet_place {
	PLACE_MIDDLE = 0,
	PLACE_FIRST = 1,
	PLACE_LAST = 2,
	PLACE_ONLY = PLACE_FIRST | PLACE_LAST,
	PLACE_COUNT,
};

static inline enum packet_place packet_place(bool first, bool last)
{
	return first * PLACE_FIRST | last * PLACE_LAST;
}

struct wr_info {
	uint8_t operation;	      /* enum operation; OPERATION_NONE for a local operation */
	uint8_t wc_opcode;	      /* enum uroce_wc_opcode */
	bool rd_atomic;		      /* only its own response completes it, never an ACK */
	bool consumes_receive;	      /* at the peer */
	uint8_t opcodes[PLACE_COUNT]; /* without the QP type's opcode_base */
};

extern const struct wr_info wr_table[WR_OPCODES];
extern const uint8_t read_response_opcodes[PLACE_COUNT];
