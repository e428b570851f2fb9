/* SPDX-License-Identifier: BSD-3-Clause */
#include <inttypes.h>
#include <stdio.h>

#include "session.h"

void expect_equal(const char *what, uint64_t actual, uint64_t expected)
{
	if (actual != expected)
		fail("%s is %#" PRIx64 ", not %#" PRIx64, what, actual, expected);
}

struct ibv_wc await_completion(enum queue queue, enum ibv_wc_status status)
{
	struct ibv_wc wc;

	while (!backend_poll(queue, &wc))
		wait_a_little();
	expect_equal(queue == SEND_QUEUE ? "the request's status" : "the receive's status",
		     wc.status, status);
	return wc;
}

void expect_turn(void)
{
	backend_post_recv(&(struct ibv_recv_wr){0});
}

void give_turn(void)
{
	backend_post_send(&(struct ibv_send_wr){.opcode = IBV_WR_SEND});
	await_completion(SEND_QUEUE, IBV_WC_SUCCESS);
}

void pass_turn(void)
{
	expect_turn();
	give_turn();
}

void await_turn(void)
{
	await_completion(RECV_QUEUE, IBV_WC_SUCCESS);
}

int session_open(struct session *session)
{
	static _Alignas(4096) uint8_t memory[MEMORY_SIZE];
	int reject_reason;

	doing("connecting");
	if (session->options->connect == NULL)
		backend_listen();
	puts("ready");
	session->memory = memory;
	session->ours.addr = (uintptr_t)memory;
	session->ours.key = backend_create_qp(memory, sizeof(memory));
	if (session->options->requester)
		expect_turn();
	reject_reason = backend_establish(&session->ours, &session->theirs);
	if (reject_reason == 0)
		session->mtu = backend_path_mtu();
	return reject_reason;
}

/* The end that disconnects sends last, so no acknowledgement is owed when it does. */
void session_settle(const struct session *session)
{
	const struct options *options = session->options;

	doing("settling");
	if (options->requester) {
		await_turn();
		if (options->disconnects)
			pass_turn();
	} else {
		pass_turn();
		if (!options->disconnects)
			await_turn();
	}
}

void session_disconnect(const struct session *session)
{
	doing("disconnecting");
	if (session->options->disconnects)
		backend_disconnect();
	backend_await_disconnect();
}
