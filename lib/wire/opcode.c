/* SPDX-License-Identifier: BSD-3-Clause */
#include "wire/opcode.h"

#include "wire/roce.h"

#define IF_SET(flags, flag, size) (((flags) & (flag)) != 0 ? (size) : 0)
#define HEADER_LENGTH(flags)                                                                       \
	(sizeof(struct bth) + IF_SET(flags, OPF_DETH, sizeof(struct deth)) +                       \
	 IF_SET(flags, OPF_RETH, sizeof(struct reth)) +                                            \
	 IF_SET(flags, OPF_ATOMIC_ETH, sizeof(struct atomic_eth)) +                                \
	 IF_SET(flags, OPF_AETH, sizeof(struct aeth)) +                                            \
	 IF_SET(flags, OPF_ATOMIC_ACK, sizeof(uint64_t)) +                                         \
	 IF_SET(flags, OPF_IMM | OPF_IETH, sizeof(struct immdt)))
#define OPCODE(opcode, flags) [opcode] = {flags, HEADER_LENGTH(flags)}
#define RC_AND_UC(opcode, flags) OPCODE(OP_RC | (opcode), flags), OPCODE(OP_UC | (opcode), flags)

#define SEND (OPF_SEND | OPF_PAYLOAD)
#define WRITE (OPF_WRITE | OPF_PAYLOAD)
#define READ_RESPONSE (OPF_READ | OPF_RESPONSE | OPF_PAYLOAD)

const struct opcode_info opcode_table[256] = {
	RC_AND_UC(OP_SEND_FIRST, SEND | OPF_FIRST),
	RC_AND_UC(OP_SEND_MIDDLE, SEND),
	RC_AND_UC(OP_SEND_LAST, SEND | OPF_LAST),
	RC_AND_UC(OP_SEND_LAST_IMM, SEND | OPF_LAST | OPF_IMM),
	RC_AND_UC(OP_SEND_ONLY, SEND | OPF_ONLY),
	RC_AND_UC(OP_SEND_ONLY_IMM, SEND | OPF_ONLY | OPF_IMM),
	RC_AND_UC(OP_WRITE_FIRST, WRITE | OPF_FIRST | OPF_RETH),
	RC_AND_UC(OP_WRITE_MIDDLE, WRITE),
	RC_AND_UC(OP_WRITE_LAST, WRITE | OPF_LAST),
	RC_AND_UC(OP_WRITE_LAST_IMM, WRITE | OPF_LAST | OPF_IMM),
	RC_AND_UC(OP_WRITE_ONLY, WRITE | OPF_ONLY | OPF_RETH),
	RC_AND_UC(OP_WRITE_ONLY_IMM, WRITE | OPF_ONLY | OPF_RETH | OPF_IMM),
	OPCODE(OP_READ_REQUEST, OPF_READ | OPF_ONLY | OPF_RETH),
	OPCODE(OP_READ_RESPONSE_FIRST, READ_RESPONSE | OPF_FIRST | OPF_AETH),
	OPCODE(OP_READ_RESPONSE_MIDDLE, READ_RESPONSE),
	OPCODE(OP_READ_RESPONSE_LAST, READ_RESPONSE | OPF_LAST | OPF_AETH),
	OPCODE(OP_READ_RESPONSE_ONLY, READ_RESPONSE | OPF_ONLY | OPF_AETH),
	OPCODE(OP_ACK, OPF_RESPONSE | OPF_ONLY | OPF_AETH),
	OPCODE(OP_ATOMIC_ACK, OPF_ATOMIC | OPF_RESPONSE | OPF_ONLY | OPF_AETH | OPF_ATOMIC_ACK),
	OPCODE(OP_CMP_SWAP, OPF_ATOMIC | OPF_ONLY | OPF_ATOMIC_ETH),
	OPCODE(OP_FETCH_ADD, OPF_ATOMIC | OPF_ONLY | OPF_ATOMIC_ETH),
	OPCODE(OP_SEND_LAST_INVALIDATE, SEND | OPF_LAST | OPF_IETH),
	OPCODE(OP_SEND_ONLY_INVALIDATE, SEND | OPF_ONLY | OPF_IETH),
	OPCODE(OP_ATOMIC_WRITE, OPF_ATOMIC_WRITE | OPF_ONLY | OPF_RETH | OPF_PAYLOAD),
	OPCODE(OP_CNP, OPF_ONLY | OPF_PAYLOAD),
	OPCODE(OP_UD | OP_SEND_ONLY, SEND | OPF_ONLY | OPF_DETH),
	OPCODE(OP_UD | OP_SEND_ONLY_IMM, SEND | OPF_ONLY | OPF_DETH | OPF_IMM),
};
