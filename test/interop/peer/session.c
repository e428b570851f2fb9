/* SPDX-License-Identifier: BSD-3-Clause */
/* Opens and closes a session, and passes the turn between its two sides. */
#include <endian.h>
#include <inttypes.h>
#include <stdio.h>

#include "session.h"

void expect_equal(const char *what, uint64_t actual, uint64_t expected)
{
	if (actual != expected)
		fail("%s is %#" PRIx64 ", not %#" PRIx64, what, actual, expected);
}

static struct ibv_wc await_any(const struct session *session, enum queue queue)
{
	struct ibv_wc wc;

	while (!backend_poll(session->qp, queue, &wc))
		wait_a_little();
	return wc;
}

struct ibv_wc await_completion(const struct session *session, enum queue queue,
			       enum ibv_wc_status status)
{
	struct ibv_wc wc = await_any(session, queue);

	expect_equal(queue == SEND_QUEUE ? "the request's status" : "the receive's status",
		     wc.status, status);
	expect_equal("the completion's QP", wc.qp_num, backend_qp_number(session->qp));
	return wc;
}

void expect_turn(const struct session *session)
{
	backend_post_recv(session->qp, &(struct ibv_recv_wr){0});
}

static void post_turn(const struct session *session)
{
	backend_post_send(session->qp, &(struct ibv_send_wr){.opcode = IBV_WR_SEND});
}

void give_turn(const struct session *session)
{
	post_turn(session);
	await_completion(session, SEND_QUEUE, IBV_WC_SUCCESS);
}

/* rxe may come to the request before the acknowledgement that arrived ahead of it. */
void give_last_turn(const struct session *session)
{
	enum ibv_wc_status status;

	post_turn(session);
	status = await_any(session, SEND_QUEUE).status;
	if (status == IBV_WC_WR_FLUSH_ERR)
		puts("flushed");
	else
		expect_equal("the turn's status", status, IBV_WC_SUCCESS);
}

void pass_turn(const struct session *session)
{
	expect_turn(session);
	give_turn(session);
}

void await_turn(const struct session *session)
{
	await_completion(session, RECV_QUEUE, IBV_WC_SUCCESS);
}

static uint32_t await_word(const struct session *session)
{
	return be32toh(await_completion(session, RECV_QUEUE, IBV_WC_SUCCESS).imm_data);
}

uint32_t exchange_word(const struct session *session, uint32_t word)
{
	struct ibv_send_wr wr = {.opcode = IBV_WR_SEND_WITH_IMM, .imm_data = htobe32(word)};
	uint32_t theirs = session->options->requester ? await_word(session) : 0;

	expect_turn(session);
	backend_post_send(session->qp, &wr);
	await_completion(session, SEND_QUEUE, IBV_WC_SUCCESS);
	return session->options->requester ? theirs : await_word(session);
}

void barrier(const struct session *session)
{
	exchange_word(session, 0);
}

int session_open(struct session *session)
{
	static _Alignas(4096) uint8_t memory[MEMORY_SIZE];
	int reject_reason;

	set_activity("connecting");
	if (!session->options->connects)
		backend_listen();
	puts("ready");
	session->memory = memory;
	session->ours.addr = (uintptr_t)memory;
	session->ours.key = backend_prepare(memory, sizeof(memory), &session->qp);
	if (session->options->requester)
		expect_turn(session);
	reject_reason = backend_establish(&session->ours, &session->theirs);
	if (reject_reason == 0)
		session->mtu = backend_path_mtu();
	return reject_reason;
}

/*
 * The side that disconnects sends last, so it awaits no ACK when it does. On a lossy link the other
 * side's last ACK may be lost, so that side takes the last turn as its acknowledgement.
 */
void session_settle(const struct session *session)
{
	const struct options *options = session->options;

	set_activity("settling");
	if (!options->requester && options->disconnects)
		pass_turn(session);
	if (options->requester || options->disconnects)
		await_turn(session);
	if (options->disconnects) {
		give_turn(session);
		return;
	}
	expect_turn(session);
	if (options->lossy)
		post_turn(session);
	else
		give_turn(session);
	await_turn(session);
}

void session_disconnect(const struct session *session)
{
	set_activity("disconnecting");
	if (session->options->disconnects)
		backend_disconnect();
	backend_await_disconnect();
}

struct session session_open_side(const struct session *session, struct qp_plan plan)
{
	struct session side = *session;

	plan.traffic_class = session->traffic_class;
	side.qp = backend_create_qp(&plan);
	if (plan.type == IBV_QPT_UD)
		return side;
	backend_connect_qp(side.qp, exchange_word(session, backend_qp_number(side.qp)));
	if (plan.type == IBV_QPT_RC && session->options->requester)
		expect_turn(&side);
	barrier(session);
	return side;
}

void session_close_side(const struct session *session, const struct session *side)
{
	barrier(session);
	backend_destroy_qp(side->qp);
}
