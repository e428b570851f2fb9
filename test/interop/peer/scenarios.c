/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdio.h>
#include <string.h>

#include "operations.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REJECT_NO_LISTENER 8
/* More than either end sends before it waits for an acknowledgement. */
#define LARGE_PACKETS 260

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
	run_transfer(session, opcode, 0, 0, NO_TROUBLE);
	run_transfer(session, opcode, 1, 1, NO_TROUBLE);
	for (uint32_t size = session->mtu - 1; size <= session->mtu + 1; size++) {
		run_transfer(session, opcode, size, 1, NO_TROUBLE);
		run_transfer(session, opcode, size, PEER_PIECES, NO_TROUBLE);
	}
	run_transfer(session, opcode, LARGE_PACKETS * session->mtu - 2, PEER_PIECES, NO_TROUBLE);
}

static void every_operation(struct session *session)
{
	every_size(session, IBV_WR_SEND);
	every_size(session, IBV_WR_SEND_WITH_IMM);
	every_size(session, IBV_WR_RDMA_WRITE);
	every_size(session, IBV_WR_RDMA_WRITE_WITH_IMM);
	every_size(session, IBV_WR_RDMA_READ);
	for (size_t i = 0; i < COUNT(atomics); i++)
		run_atomic(session, &atomics[i], NO_TROUBLE);
	session_settle(session);
}

/* A send is refused at its first packet, and a write with immediate at its last. */
static void late_receive(struct session *session)
{
	run_transfer(session, IBV_WR_SEND, 64, 1, LATE_RECEIVE);
	run_transfer(session, IBV_WR_SEND, 3 * session->mtu, 1, LATE_RECEIVE);
	run_transfer(session, IBV_WR_RDMA_WRITE_WITH_IMM, 3 * session->mtu, 1, LATE_RECEIVE);
	session_settle(session);
}

static void bad_key_write(struct session *session)
{
	run_transfer(session, IBV_WR_RDMA_WRITE, 64, 1, BAD_KEY);
}

static void bad_key_read(struct session *session)
{
	run_transfer(session, IBV_WR_RDMA_READ, 64, 1, BAD_KEY);
}

static void bad_key_atomic(struct session *session)
{
	run_atomic(session, &atomics[0], BAD_KEY);
}

static void no_listener(struct session *session)
{
	if (session->options->connect == NULL) {
		puts("ready");
		return;
	}
	expect_equal("the reject's reason", session_open(session), REJECT_NO_LISTENER);
	backend_destroy_qp();
}

static const struct scenario {
	const char *name;
	void (*run)(struct session *session);
	bool connected;
} scenarios[] = {
	{"every-operation", every_operation, true}, {"late-receive", late_receive, true},
	{"bad-key-write", bad_key_write, true},	    {"bad-key-read", bad_key_read, true},
	{"bad-key-atomic", bad_key_atomic, true},   {"no-listener", no_listener, false},
};

static const struct scenario *find_scenario(const char *name)
{
	for (size_t i = 0; i < COUNT(scenarios); i++)
		if (strcmp(scenarios[i].name, name) == 0)
			return &scenarios[i];
	fail("there is no scenario %s", name);
}

void run_scenario(const struct options *options)
{
	const struct scenario *scenario = find_scenario(options->scenario);
	struct session session = {.options = options};

	if (!scenario->connected) {
		scenario->run(&session);
		return;
	}
	expect_equal("the reject's reason", session_open(&session), 0);
	scenario->run(&session);
	session_disconnect(&session);
	backend_destroy_qp();
}
