/* SPDX-License-Identifier: BSD-3-Clause */
#include "steering.h"

#include <errno.h>
#include <linux/filter.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "wire/mad.h"
#include "wire/opcode.h"

#define BY_HASH UINT32_MAX
/* The program sees a packet from its BTH on. */
#define MAD(field) (sizeof(struct bth) + sizeof(struct deth) + offsetof(struct mad, field))
#define SERVICE_PORT (MAD(req.service_id) + sizeof(uint64_t) - sizeof(uint16_t))

#define LOAD(size, offset) BPF_STMT(BPF_LD | (size) | BPF_ABS, offset)
#define COMPUTE(operation, value) BPF_STMT(BPF_ALU | (operation), value)
#define RETURN(index) BPF_STMT(BPF_RET | BPF_K, index)
/* Skips the next `count` instructions, unless the accumulator has `value`. */
#define IF_EQUAL(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, count)

/* Room for the instructions that are no rules. */
#define FIXED_INSTRUCTIONS 64

_Static_assert(UROCE_COMM_ID_SLOT_SHIFT == 23 && RTE_BYTE_ORDER == RTE_LITTLE_ENDIAN,
	       "a communication ID's slot is its last byte, and the top bit of the byte before");

#define EMIT(program, ...)                                                                         \
	emit(program, (const struct sock_filter[]){__VA_ARGS__},                                   \
	     sizeof((const struct sock_filter[]){__VA_ARGS__}) / sizeof(struct sock_filter))

static void emit(struct sock_fprog *program, const struct sock_filter *code, size_t count)
{
	memcpy(&program->filter[program->len], code, count * sizeof(*code));
	program->len += count;
}

/* Emits a jump that is taken if the accumulator has `value`. `land` gives it its target. */
static unsigned int emit_jump_if(struct sock_fprog *program, uint32_t value)
{
	EMIT(program, IF_EQUAL(value, 1), BPF_STMT(BPF_JMP | BPF_JA, 0));
	return program->len - 1;
}

static void land(struct sock_fprog *program, unsigned int jump)
{
	program->filter[jump].k = program->len - jump - 1;
}

static void emit_rules(struct sock_fprog *program, const struct steering_rule *rules,
		       unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		EMIT(program, IF_EQUAL(rules[i].key, 1), RETURN(rules[i].index));
	EMIT(program, RETURN(BY_HASH));
}

/* Loads the slot of the communication ID that a message is addressed to. */
static void emit_load_comm_slot(struct sock_fprog *program)
{
	/* A SIDR_REP has that ID first, and the other messages have it second. */
	EMIT(program, IF_EQUAL(CM_SIDR_REP, 2), LOAD(BPF_W, MAD(local_id)),
	     BPF_STMT(BPF_JMP | BPF_JA, 1), LOAD(BPF_W, MAD(remote_id)));
	EMIT(program, BPF_STMT(BPF_ST, 0), COMPUTE(BPF_AND, 0xff), COMPUTE(BPF_LSH, 1),
	     BPF_STMT(BPF_MISC | BPF_TAX, 0));
	EMIT(program, BPF_STMT(BPF_LD | BPF_MEM, 0), COMPUTE(BPF_RSH, 15), COMPUTE(BPF_AND, 1),
	     COMPUTE(BPF_OR | BPF_X, 0));
}

/* For an XRC request, loads its SRQ's slot and jumps. The responses' opcodes are one range. */
static unsigned int emit_steer_by_srq(struct sock_fprog *program)
{
	EMIT(program, LOAD(BPF_B, offsetof(struct bth, opcode)), COMPUTE(BPF_XOR, OP_XRC),
	     BPF_JUMP(BPF_JMP | BPF_JSET, OP_TRANSPORT_MASK, 6, 0),
	     BPF_JUMP(BPF_JMP | BPF_JGT, OP_ATOMIC_ACK, 1, 0),
	     BPF_JUMP(BPF_JMP | BPF_JGE, OP_READ_RESPONSE_FIRST, 4, 0));
	EMIT(program, LOAD(BPF_W, sizeof(struct bth)), COMPUTE(BPF_AND, QPN_MASK),
	     COMPUTE(BPF_RSH, UROCE_PROC_SLOT_SHIFT), BPF_STMT(BPF_JMP | BPF_JA, 0));
	return program->len - 1;
}

static void emit_program(struct sock_fprog *program, const struct steering *steering)
{
	unsigned int for_srq;
	unsigned int for_qp;
	unsigned int for_req;
	unsigned int for_sidr_req;

	for_srq = emit_steer_by_srq(program);
	EMIT(program, LOAD(BPF_W, offsetof(struct bth, dest_qp)), COMPUTE(BPF_AND, QPN_MASK));
	EMIT(program, IF_EQUAL(0, 2), LOAD(BPF_W, offsetof(struct bth, psn)),
	     BPF_STMT(BPF_RET | BPF_A, 0));
	EMIT(program, BPF_JUMP(BPF_JMP | BPF_JEQ, QPN_GSI, 2, 0),
	     COMPUTE(BPF_RSH, UROCE_PROC_SLOT_SHIFT), BPF_STMT(BPF_JMP | BPF_JA, 0));
	for_qp = program->len - 1;

	EMIT(program, LOAD(BPF_H, MAD(attribute)));
	for_req = emit_jump_if(program, CM_REQ);
	for_sidr_req = emit_jump_if(program, CM_SIDR_REQ);
	emit_load_comm_slot(program);

	land(program, for_srq);
	land(program, for_qp);
	emit_rules(program, steering->slots, steering->slot_count);

	land(program, for_req);
	land(program, for_sidr_req);
	EMIT(program, LOAD(BPF_H, SERVICE_PORT));
	emit_rules(program, steering->ports, steering->port_count);
}

int steering_attach(int socket, const struct steering *steering)
{
	size_t rules = steering->slot_count + steering->port_count;
	struct sock_fprog program = {
		.filter = calloc(FIXED_INSTRUCTIONS + 2 * rules, sizeof(struct sock_filter))};
	int error = 0;

	if (program.filter == NULL)
		return -ENOMEM;
	emit_program(&program, steering);
	if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)) !=
	    0)
		error = -errno;
	free(program.filter);
	return error;
}
