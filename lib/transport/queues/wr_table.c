/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of work requests, by enum uroce_wr_opcode. */
#include "transport/queues/wr_table.h"

#define MESSAGE(first, middle, last, only)                                                         \
	.opcodes = {[PLACE_FIRST] = (first),                                                       \
		    [PLACE_MIDDLE] = (middle),                                                     \
		    [PLACE_LAST] = (last),                                                         \
		    [PLACE_ONLY] = (only)}
#define SEND(last, only)                                                                           \
	OPERATION_SEND, UROCE_WC_SEND, MESSAGE(OP_SEND_FIRST, OP_SEND_MIDDLE, last, only),         \
		.consumes_receive = true
#define WRITE(last, only)                                                                          \
	OPERATION_WRITE, UROCE_WC_WRITE, MESSAGE(OP_WRITE_FIRST, OP_WRITE_MIDDLE, last, only)
/* The request is one packet, with the same opcode when a retry starts in the middle of a READ. */
#define RD_ATOMIC(opcode) MESSAGE(opcode, opcode, opcode, opcode), .rd_atomic = true

const struct wr_info wr_table[WR_OPCODES] = {
	[UROCE_WR_WRITE] = {WRITE(OP_WRITE_LAST, OP_WRITE_ONLY)},
	[UROCE_WR_WRITE_WITH_IMM] = {WRITE(OP_WRITE_LAST_IMM, OP_WRITE_ONLY_IMM),
				     .consumes_receive = true},
	[UROCE_WR_SEND] = {SEND(OP_SEND_LAST, OP_SEND_ONLY)},
	[UROCE_WR_SEND_WITH_IMM] = {SEND(OP_SEND_LAST_IMM, OP_SEND_ONLY_IMM)},
	[UROCE_WR_SEND_WITH_INV] = {SEND(OP_SEND_LAST_INVALIDATE, OP_SEND_ONLY_INVALIDATE)},
	[UROCE_WR_READ] = {OPERATION_READ, UROCE_WC_READ, RD_ATOMIC(OP_READ_REQUEST)},
	[UROCE_WR_CMP_SWAP] = {OPERATION_ATOMIC, UROCE_WC_CMP_SWAP, RD_ATOMIC(OP_CMP_SWAP)},
	[UROCE_WR_FETCH_ADD] = {OPERATION_ATOMIC, UROCE_WC_FETCH_ADD, RD_ATOMIC(OP_FETCH_ADD)},
	[UROCE_WR_ATOMIC_WRITE] = {OPERATION_ATOMIC_WRITE, UROCE_WC_ATOMIC_WRITE,
				   RD_ATOMIC(OP_ATOMIC_WRITE)},
	[UROCE_WR_FLUSH] = {OPERATION_FLUSH, UROCE_WC_FLUSH, RD_ATOMIC(OP_FLUSH)},
	[UROCE_WR_LOCAL_INV] = {.operation = OPERATION_NONE, .wc_opcode = UROCE_WC_LOCAL_INV},
	[UROCE_WR_BIND_MW] = {.operation = OPERATION_NONE, .wc_opcode = UROCE_WC_BIND_MW},
};

const uint8_t read_response_opcodes[PLACE_COUNT] = {
	[PLACE_FIRST] = OP_READ_RESPONSE_FIRST,
	[PLACE_MIDDLE] = OP_READ_RESPONSE_MIDDLE,
	[PLACE_LAST] = OP_READ_RESPONSE_LAST,
	[PLACE_ONLY] = OP_READ_RESPONSE_ONLY,
};
