/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of opcodes. A row gives only flags: its header offsets are computed from them. */
#include "wire/opcode.h"

#include "wire/roce.h"

#define HAS(flags, extension) (((flags) & OPF_EXTENSION(extension)) != 0)
#define SIZE_IF_BEFORE(flags, end, extension, type)                                                \
	((extension) < (end) && HAS(flags, extension) ? sizeof(type) : 0)

/* The length of the BTH, and of the extension headers in `flags` that precede header `end`. */
#define OFFSET(flags, end)                                                                         \
	(sizeof(struct bth) + SIZE_IF_BEFORE(flags, end, EXT_DETH, struct deth) +                  \
	 SIZE_IF_BEFORE(flags, end, EXT_XRCETH, struct xrceth) +                                   \
	 SIZE_IF_BEFORE(flags, end, EXT_FETH, struct feth) +                                       \
	 SIZE_IF_BEFORE(flags, end, EXT_RETH, struct reth) +                                       \
	 SIZE_IF_BEFORE(flags, end, EXT_ATOMIC_ETH, struct atomic_eth) +                           \
	 SIZE_IF_BEFORE(flags, end, EXT_AETH, struct aeth) +                                       \
	 SIZE_IF_BEFORE(flags, end, EXT_ATOMIC_ACK_ETH, struct atomic_ack_eth) +                   \
	 SIZE_IF_BEFORE(flags, end, EXT_IMMDT, struct immdt) +                                     \
	 SIZE_IF_BEFORE(flags, end, EXT_IETH, struct ieth))
_Static_assert(EXT_COUNT == 9, "OFFSET has a term for each extension header");

#define AT(flags, extension) (HAS(flags, extension) ? OFFSET(flags, extension) : 0)
#define OFFSETS(f)                                                                                 \
	{AT(f, 0), AT(f, 1), AT(f, 2), AT(f, 3), AT(f, 4), AT(f, 5),                               \
	 AT(f, 6), AT(f, 7), AT(f, 8), AT(f, 9), AT(f, 10)}
_Static_assert(EXT_COUNT <= MAX_EXTENSIONS, "OFFSETS covers each extension header");

#define OPCODE(opcode, flags) [opcode] = {flags, OFFSET(flags, EXT_COUNT), OFFSETS(flags)}
/* XRC has each packet of RC, with an XRCETH in the requests. */
#define RC(opcode, flags)                                                                          \
	OPCODE(OP_RC | (opcode), flags),                                                           \
		OPCODE(OP_XRC | (opcode), (flags) | ((flags) & OPF_RESPONSE ? 0 : OPF_XRCETH))
#define RC_AND_UC(opcode, flags) RC(opcode, flags), OPCODE(OP_UC | (opcode), flags)
#define UD(opcode, flags) OPCODE(OP_UD | (opcode), flags)

enum {
	SEND = OPERATION_SEND | OPF_PAYLOAD,
	SEND_LAST = SEND | OPF_LAST | OPF_COMPLETES_RECV,
	SEND_ONLY = SEND_LAST | OPF_FIRST,
	WRITE = OPERATION_WRITE | OPF_PAYLOAD,
	WRITE_IMM = WRITE | OPF_IMMDT | OPF_COMPLETES_RECV,
	RD_ATOMIC = OPF_RD_ATOMIC | OPF_ONLY,
	READ_RESPONSE = OPERATION_READ | OPF_RESPONSE | OPF_PAYLOAD,
	ACK = OPF_RESPONSE | OPF_ONLY | OPF_AETH,
};

const struct opcode_info opcode_table[256] = {
	RC_AND_UC(OP_SEND_FIRST, SEND | OPF_FIRST),
	RC_AND_UC(OP_SEND_MIDDLE, SEND),
	RC_AND_UC(OP_SEND_LAST, SEND_LAST),
	RC_AND_UC(OP_SEND_LAST_IMM, SEND_LAST | OPF_IMMDT),
	RC_AND_UC(OP_SEND_ONLY, SEND_ONLY),
	RC_AND_UC(OP_SEND_ONLY_IMM, SEND_ONLY | OPF_IMMDT),
	RC_AND_UC(OP_WRITE_FIRST, WRITE | OPF_FIRST | OPF_RETH),
	RC_AND_UC(OP_WRITE_MIDDLE, WRITE),
	RC_AND_UC(OP_WRITE_LAST, WRITE | OPF_LAST),
	RC_AND_UC(OP_WRITE_LAST_IMM, WRITE_IMM | OPF_LAST),
	RC_AND_UC(OP_WRITE_ONLY, WRITE | OPF_ONLY | OPF_RETH),
	RC_AND_UC(OP_WRITE_ONLY_IMM, WRITE_IMM | OPF_ONLY | OPF_RETH),
	RC(OP_READ_REQUEST, OPERATION_READ | RD_ATOMIC | OPF_RETH),
	RC(OP_READ_RESPONSE_FIRST, READ_RESPONSE | OPF_FIRST | OPF_AETH),
	RC(OP_READ_RESPONSE_MIDDLE, READ_RESPONSE),
	RC(OP_READ_RESPONSE_LAST, READ_RESPONSE | OPF_LAST | OPF_AETH),
	RC(OP_READ_RESPONSE_ONLY, READ_RESPONSE | OPF_ONLY | OPF_AETH),
	RC(OP_ACK, ACK),
	RC(OP_ATOMIC_ACK, OPERATION_ATOMIC | ACK | OPF_ATOMIC_ACK_ETH),
	RC(OP_CMP_SWAP, OPERATION_ATOMIC | RD_ATOMIC | OPF_ATOMIC_ETH),
	RC(OP_FETCH_ADD, OPERATION_ATOMIC | RD_ATOMIC | OPF_ATOMIC_ETH),
	RC(OP_SEND_LAST_INVALIDATE, SEND_LAST | OPF_IETH),
	RC(OP_SEND_ONLY_INVALIDATE, SEND_ONLY | OPF_IETH),
	RC(OP_FLUSH, OPERATION_FLUSH | RD_ATOMIC | OPF_FETH | OPF_RETH),
	RC(OP_ATOMIC_WRITE, OPERATION_ATOMIC_WRITE | RD_ATOMIC | OPF_RETH | OPF_PAYLOAD),
	UD(OP_SEND_ONLY, SEND_ONLY | OPF_DETH),
	UD(OP_SEND_ONLY_IMM, SEND_ONLY | OPF_DETH | OPF_IMMDT),
	OPCODE(OP_CNP, OPF_ONLY | OPF_PAYLOAD),
	OPCODE(OP_SACK, OPF_RESPONSE | OPF_ONLY | OPF_AETH | OPF_PAYLOAD),
};
