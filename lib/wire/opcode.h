/* SPDX-License-Identifier: BSD-3-Clause */
/* The BTH opcodes, and the table of what each carries. doc/architecture.md says how to add one. */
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
	OP_FLUSH = 0x1c,
	OP_ATOMIC_WRITE,
	OP_CNP = 0x81,
	/* From the manufacturers' range, with the low bits of OP_ACK: see
	 * transport/loss/recovery.h. */
	OP_SACK = 0xd1,

	/* The top three bits name the transport service. They are ORed into the opcodes above. */
	OP_TRANSPORT_MASK = 0xe0,
	OP_RC = 0x00,
	OP_UC = 0x20,
	OP_UD = 0x60,
	OP_XRC = 0xa0,
};

/* Code that dispatches on an operation uses a switch without `default`, so that none is missed. */
enum operation {
	OPERATION_NONE, /* an ACK, a CNP, or a work request that sends nothing */
	OPERATION_SEND,
	OPERATION_WRITE,
	OPERATION_READ,
	OPERATION_ATOMIC,
	OPERATION_ATOMIC_WRITE,
	OPERATION_FLUSH,
};

/* The extension headers, in the order in which they follow the BTH. ImmDt or IETH comes last. */
enum extension {
	EXT_DETH,
	EXT_XRCETH,
	EXT_FETH,
	EXT_RETH,
	EXT_ATOMIC_ETH,
	EXT_AETH,
	EXT_ATOMIC_ACK_ETH,
	EXT_IMMDT,
	EXT_IETH,
	EXT_COUNT,
};

#define MAX_EXTENSIONS 11 /* as many as fit a struct opcode_info of 16 bytes */
#define OPF_EXTENSION(extension) (1 << (16 + (extension)))
#define OPF_EXTENSIONS_MASK (OPF_EXTENSION(EXT_COUNT) - OPF_EXTENSION(0))

enum opcode_flags {
	OPF_OPERATION_MASK = 0xf, /* an enum operation */
	OPF_RESPONSE = 1 << 4,
	/* The packet's place in its message. A middle packet has neither flag. */
	OPF_FIRST = 1 << 5,
	OPF_LAST = 1 << 6,
	OPF_ONLY = OPF_FIRST | OPF_LAST,
	OPF_PAYLOAD = 1 << 7,
	OPF_COMPLETES_RECV = 1 << 8,
	/* A request that takes a responder resource, and has its own response. */
	OPF_RD_ATOMIC = 1 << 9,

	OPF_DETH = OPF_EXTENSION(EXT_DETH),
	OPF_XRCETH = OPF_EXTENSION(EXT_XRCETH),
	OPF_FETH = OPF_EXTENSION(EXT_FETH),
	OPF_RETH = OPF_EXTENSION(EXT_RETH),
	OPF_ATOMIC_ETH = OPF_EXTENSION(EXT_ATOMIC_ETH),
	OPF_AETH = OPF_EXTENSION(EXT_AETH),
	OPF_ATOMIC_ACK_ETH = OPF_EXTENSION(EXT_ATOMIC_ACK_ETH),
	OPF_IMMDT = OPF_EXTENSION(EXT_IMMDT),
	OPF_IETH = OPF_EXTENSION(EXT_IETH),
};

/* Lengths and offsets count from the start of the BTH. */
struct opcode_info {
	uint32_t flags;			 /* enum opcode_flags */
	uint8_t header_length;		 /* the payload's offset; 0: no such opcode */
	uint8_t offsets[MAX_EXTENSIONS]; /* by enum extension; 0: the opcode has no such header */
};

extern const struct opcode_info opcode_table[256];

/* RC's opcode for one of XRC, which has the same operations. Any other opcode stays as it is. */
static inline uint8_t opcode_as_rc(uint8_t opcode)
{
	return (opcode & OP_TRANSPORT_MASK) == OP_XRC ? opcode & ~OP_TRANSPORT_MASK : opcode;
}
