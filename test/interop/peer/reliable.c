/* SPDX-License-Identifier: BSD-3-Clause */
/* The scenarios of RC, but for memory windows. */
#include "operations.h"
#include "scenarios.h"

/* More than either side sends before it waits for an acknowledgement. */
#define LARGE_PACKETS 260

#define KEY_ERROR 0x5a
#define ATOMIC_WRITES 16

#define WORD 0x0102030405060708
#define OTHER_WORD 0xf1e2d3c4b5a69788

static const struct atomic atomics[] = {
	{IBV_WR_ATOMIC_FETCH_AND_ADD, WORD, .compare_add = 0x1ffffffff,
	 .after = 0x0102030605060707},
	{IBV_WR_ATOMIC_CMP_AND_SWP, WORD, WORD, .swap = OTHER_WORD, .after = OTHER_WORD},
	{IBV_WR_ATOMIC_CMP_AND_SWP, WORD, WORD + 1, .swap = OTHER_WORD, .after = WORD},
};

static void every_size(struct session *session, enum ibv_wr_opcode opcode)
{
	run_transfer(session, opcode, 0, 0, PLAIN);
	run_transfer(session, opcode, 1, 1, PLAIN);
	for (uint32_t size = session->mtu - 1; size <= session->mtu + 1; size++) {
		run_transfer(session, opcode, size, 1, PLAIN);
		run_transfer(session, opcode, size, PEER_PIECES, PLAIN);
	}
	run_transfer(session, opcode, LARGE_PACKETS * session->mtu - 2, PEER_PIECES, PLAIN);
}

void every_operation(struct session *session)
{
	every_size(session, IBV_WR_SEND);
	every_size(session, IBV_WR_SEND_WITH_IMM);
	every_size(session, IBV_WR_RDMA_WRITE);
	every_size(session, IBV_WR_RDMA_WRITE_WITH_IMM);
	every_size(session, IBV_WR_RDMA_READ);
	for (size_t i = 0; i < COUNT(atomics); i++)
		run_atomic(session, &atomics[i], PLAIN);
}

void empty_read(struct session *session)
{
	run_transfer(session, IBV_WR_RDMA_READ, 0, 0, PLAIN);
}

/* A send is refused at its first packet, and a write with immediate at its last. */
void late_receive(struct session *session)
{
	run_transfer(session, IBV_WR_SEND, 64, 1, LATE_RECEIVE);
	run_transfer(session, IBV_WR_SEND, 3 * session->mtu, 1, LATE_RECEIVE);
	run_transfer(session, IBV_WR_RDMA_WRITE_WITH_IMM, 3 * session->mtu, 1, LATE_RECEIVE);
}

void atomic_write(struct session *session)
{
	struct session side = session_open_side(
		session, (struct qp_plan){.type = IBV_QPT_RC, .atomic_write = true});

	for (uint64_t i = 0; i < ATOMIC_WRITES; i++)
		run_atomic(&side,
			   &(struct atomic){IBV_WR_ATOMIC_WRITE, WORD, .swap = OTHER_WORD + i,
					    .after = OTHER_WORD + i},
			   PLAIN);
	session_close_side(session, &side);
}

/* Two QPs of the responder take from one SRQ, by turns. */
void shared_receives(struct session *session)
{
	static const enum ibv_wr_opcode opcodes[] = {IBV_WR_SEND, IBV_WR_SEND_WITH_IMM,
						     IBV_WR_RDMA_WRITE_WITH_IMM};
	const struct qp_plan plan = {.type = IBV_QPT_RC,
				     .shared_receives = !session->options->requester};
	struct session sides[2];

	for (size_t i = 0; i < COUNT(sides); i++)
		sides[i] = session_open_side(session, plan);
	for (size_t i = 0; i < COUNT(opcodes) * COUNT(sides); i++) {
		struct session *side = &sides[i % COUNT(sides)];

		run_transfer(side, opcodes[i / COUNT(sides)], 61, 1, PLAIN);
		run_transfer(side, opcodes[i / COUNT(sides)], 8 * session->mtu + 1, PEER_PIECES,
			     PLAIN);
	}
	for (size_t i = 0; i < COUNT(sides); i++)
		session_close_side(session, &sides[i]);
}

void bad_key_write(struct session *session)
{
	session->theirs.key ^= KEY_ERROR;
	run_transfer(session, IBV_WR_RDMA_WRITE, 64, 1, BAD_KEY);
}

void bad_key_read(struct session *session)
{
	session->theirs.key ^= KEY_ERROR;
	run_transfer(session, IBV_WR_RDMA_READ, 64, 1, BAD_KEY);
}

void bad_key_atomic(struct session *session)
{
	session->theirs.key ^= KEY_ERROR;
	run_atomic(session, &atomics[0], BAD_KEY);
}
