/* SPDX-License-Identifier: BSD-3-Clause */
/* What each opcode carries. */
#pragma once

#include <stdint.h>

enum opcode {
	OP_SEND_FIRST = 0x00,
	OP_SEND_MIDDLE,
	OP_SEND_LAST,
	OP_SEND_LAST_IMM,
	OP_SEND_ONLY,
	OP_SEND_ONLY_IMM,
	OP_WRITE_FIRST,
	OP_WRITE_MIDDLE,
	OP_WRITE_LAST,
	OP_WRITE_LAST_IMM,
	OP_WRITE_ONLY,
	OP_WRITE_ONLY_IMM,
	OP_READ_REQUEST,
	OP_READ_RESPONSE_FIRST,
	OP_READ_RESPONSE_MIDDLE,
	OP_READ_RESPONSE_LAST,
	OP_READ_RESPONSE_ONLY,
	OP_ACK,
	OP_ATOMIC_ACK,
	OP_CMP_SWAP,
	OP_FETCH_ADD,
	OP_SEND_LAST_INVALIDATE = 0x16,
	OP_SEND_ONLY_INVALIDATE,
	OP_ATOMIC_WRITE = 0x1d,
	OP_CNP = 0x81,

	/* The top three bits name the transport. */
	OP_TRANSPORT_MASK = 0xe0,
	OP_RC = 0x00,
	OP_UC = 0x20,
	OP_UD = 0x60,
};

enum opcode_flags {
	/* The operation. */
	OPF_SEND = 1 << 0,
	OPF_WRITE = 1 << 1,
	OPF_READ = 1 << 2,
	OPF_ATOMIC = 1 << 3,
	OPF_ATOMIC_WRITE = 1 << 15,
	OPF_FETCH = OPF_READ | OPF_ATOMIC | OPF_ATOMIC_WRITE, /* with a response of their own */
	OPF_OPERATION = OPF_SEND | OPF_WRITE | OPF_FETCH,
	OPF_RESPONSE = 1 << 4,
	/* Its place in a message. */
	OPF_FIRST = 1 << 5,
	OPF_LAST = 1 << 6,
	OPF_ONLY = OPF_FIRST | OPF_LAST,
	/* What follows the BTH, in this order. */
	OPF_DETH = 1 << 7,
	OPF_RETH = 1 << 8,
	OPF_ATOMIC_ETH = 1 << 9,
	OPF_AETH = 1 << 10,
	OPF_ATOMIC_ACK = 1 << 11,
	OPF_IMM = 1 << 12,
	OPF_IETH = 1 << 13,
	OPF_PAYLOAD = 1 << 14,
};

struct opcode_info {
	uint16_t flags;
	uint8_t header_length; /* from the BTH to the payload; 0: no such opcode */
};

extern const struct opcode_info opcode_table[256];
