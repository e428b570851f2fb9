/* SPDX-License-Identifier: BSD-3-Clause */
/* The requester's and the responder's parts of one transfer or atomic. */
#include <endian.h>

#include "message.h"
#include "operations.h"

static const struct operation {
	const char *name;
	enum ibv_wc_opcode completes_as;
	enum ibv_wc_opcode received_as; /* 0 if it takes no receive */
	unsigned int flag;		/* of its receive's completion */
} operations[] = {
	[IBV_WR_SEND] = {"send", IBV_WC_SEND, IBV_WC_RECV, 0},
	[IBV_WR_SEND_WITH_IMM] = {"send with immediate", IBV_WC_SEND, IBV_WC_RECV, IBV_WC_WITH_IMM},
	[IBV_WR_SEND_WITH_INV] = {"send with invalidate", IBV_WC_SEND, IBV_WC_RECV,
				  IBV_WC_WITH_INV},
	[IBV_WR_RDMA_WRITE] = {"write", IBV_WC_RDMA_WRITE, 0, 0},
	[IBV_WR_RDMA_WRITE_WITH_IMM] = {"write with immediate", IBV_WC_RDMA_WRITE,
					IBV_WC_RECV_RDMA_WITH_IMM, IBV_WC_WITH_IMM},
	[IBV_WR_RDMA_READ] = {"read", IBV_WC_RDMA_READ, 0, 0},
	[IBV_WR_ATOMIC_FETCH_AND_ADD] = {"fetch-and-add", IBV_WC_FETCH_ADD, 0, 0},
	[IBV_WR_ATOMIC_CMP_AND_SWP] = {"compare-and-swap", IBV_WC_COMP_SWAP, 0, 0},
	[IBV_WR_ATOMIC_WRITE] = {"atomic write", IBV_WC_ATOMIC_WRITE, 0, 0},
};

/* The immediate, or the key to invalidate, which libibverbs keeps in the same place. */
static uint32_t word_for(const struct session *session, unsigned int flag)
{
	return flag == IBV_WC_WITH_INV ? session->window_key : htobe32(0xa1b2c300 + session->seed);
}

static void post_and_complete(const struct session *session, struct ibv_send_wr *wr,
			      enum variant variant)
{
	struct ibv_wc wc;

	wr->wr_id = session->seed;
	await_turn(session);
	backend_post_send(session->qp, wr);
	wc = await_completion(session, SEND_QUEUE,
			      variant == BAD_KEY ? IBV_WC_REM_ACCESS_ERR : IBV_WC_SUCCESS);
	expect_equal("the request's wr_id", wc.wr_id, session->seed);
	if (variant == BAD_KEY)
		return;
	expect_equal("the request's opcode", wc.opcode, operations[wr->opcode].completes_as);
	pass_turn(session);
}

static void invite_request(const struct session *session, enum variant variant)
{
	expect_turn(session);
	if (variant == BAD_KEY)
		give_last_turn(session);
	else if (variant != LATE_RECEIVE)
		give_turn(session);
}

/* A refused request breaks the responder's QP too, which flushes the turn's receive. */
static void await_end_of_request(const struct session *session, enum variant variant)
{
	await_completion(session, RECV_QUEUE,
			 variant == BAD_KEY ? IBV_WC_WR_FLUSH_ERR : IBV_WC_SUCCESS);
}

static void request_transfer(const struct session *session, enum ibv_wr_opcode opcode,
			     struct message *message, enum variant variant)
{
	struct ibv_send_wr wr = {
		.opcode = opcode,
		.sg_list = message->pieces,
		.num_sge = message->piece_count,
		.imm_data = word_for(session, operations[opcode].flag),
		.wr.rdma = {session->theirs.addr + MESSAGE_MARGIN, session->theirs.key},
	};
	bool is_source = opcode != IBV_WR_RDMA_READ;

	message_fill(message, is_source);
	post_and_complete(session, &wr, variant);
	message_check(message, is_source || variant != BAD_KEY);
}

static void give_turn_and_refuse_sends(const struct session *session)
{
	uint64_t enough = backend_counter("send_rnr_err") + LATE_RECEIVE_NAKS;

	give_turn(session);
	while (backend_counter("send_rnr_err") < enough)
		wait_a_little();
}

static void check_receive(const struct session *session, const struct operation *operation,
			  uint32_t size)
{
	struct ibv_wc wc = await_completion(session, RECV_QUEUE, IBV_WC_SUCCESS);

	expect_equal("the receive's wr_id", wc.wr_id, session->seed);
	expect_equal("the receive's opcode", wc.opcode, operation->received_as);
	expect_equal("the receive's length", wc.byte_len, size);
	expect_equal("the receive's flag", wc.wc_flags & (IBV_WC_WITH_IMM | IBV_WC_WITH_INV),
		     operation->flag);
	if (operation->flag != 0)
		expect_equal("the immediate or key", wc.imm_data,
			     word_for(session, operation->flag));
}

static void answer_transfer(const struct session *session, enum ibv_wr_opcode opcode, uint32_t size,
			    int piece_count, enum variant variant)
{
	const struct operation *operation = &operations[opcode];
	bool scatters = operation->received_as == IBV_WC_RECV;
	bool is_source = opcode == IBV_WR_RDMA_READ;
	struct message message = message_lay_out(session, size, scatters ? piece_count : 1);
	struct ibv_recv_wr wr = {
		.wr_id = session->seed,
		.sg_list = message.pieces,
		.num_sge = scatters ? piece_count : 0,
	};

	message_fill(&message, is_source);
	if (variant == LATE_RECEIVE)
		give_turn_and_refuse_sends(session);
	if (operation->received_as != 0)
		backend_post_recv(session->qp, &wr);
	invite_request(session, variant);
	if (operation->received_as != 0)
		check_receive(session, operation, size);
	await_end_of_request(session, variant);
	message_check(&message, is_source || variant != BAD_KEY);
}

void run_transfer(struct session *session, enum ibv_wr_opcode opcode, uint32_t size,
		  int piece_count, enum variant variant)
{
	set_activity("%s of %u bytes in %d pieces", operations[opcode].name, size, piece_count);
	session->seed++;
	if (session->options->requester) {
		struct message message = message_lay_out(session, size, piece_count);

		request_transfer(session, opcode, &message, variant);
	} else {
		answer_transfer(session, opcode, size, piece_count, variant);
	}
}

void run_atomic(struct session *session, const struct atomic *atomic, enum variant variant)
{
	uint64_t *word = (uint64_t *)session->memory;
	struct ibv_sge result = {session->ours.addr, sizeof(*word), session->ours.key};
	bool returns_value = atomic->opcode != IBV_WR_ATOMIC_WRITE;
	struct ibv_send_wr wr = {
		.opcode = atomic->opcode,
		.sg_list = &result,
		.num_sge = returns_value,
		.wr.atomic = {session->theirs.addr, atomic->compare_add, atomic->swap,
			      session->theirs.key},
	};

	set_activity("%s", operations[atomic->opcode].name);
	session->seed++;
	if (session->options->requester) {
		*word = 0;
		post_and_complete(session, &wr, variant);
		expect_equal("the result", *word,
			     returns_value && variant != BAD_KEY ? atomic->before : 0);
	} else {
		*word = atomic->before;
		invite_request(session, variant);
		await_end_of_request(session, variant);
		expect_equal("the word", *word,
			     variant == BAD_KEY ? atomic->before : atomic->after);
	}
}
