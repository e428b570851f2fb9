/* SPDX-License-Identifier: BSD-3-Clause */
/* What waits for a batch to another host leaves, whatever its program does next. It needs two
 * devices. */
#include "fixture.h"

#define ROUNDS 2000
/* The last of these wait for a batch that never fills. */
#define POSTS (DEPTH / 2 + 8)
#define SIZE 64

enum ending {
	EXITS,
	EXECS,
	SLEEPS,
};

static const enum ending endings[] = {EXITS, EXECS, SLEEPS};

static void connect_hosts(struct process other, struct endpoint *ep, bool is_child)
{
	own_device = is_child;
	peer_device = !is_child;
	open_and_connect(other, ep, IBV_QPT_RC, is_child ? PASSIVE_SEED : 0);
}

static void end(struct process parent, enum ending ending)
{
	if (ending == SLEEPS)
		await_notify(parent);
	if (ending == EXECS)
		execlp("true", "true", NULL);
	_exit(ending == EXECS ? EXIT_FAILURE : EXIT_SUCCESS);
}

static void finish(struct process child, struct endpoint *ep, enum ending ending)
{
	if (ending == SLEEPS)
		notify(child);
	assert_ok(child_wait(child));
	endpoint_close(ep);
}

static void write_and_end(struct process parent, void *argument)
{
	struct endpoint ep;

	connect_hosts(parent, &ep, true);
	for (unsigned int round = 0; round < ROUNDS / POSTS; round++) {
		for (unsigned int i = 0; i < POSTS; i++)
			post(&ep, IBV_WR_RDMA_WRITE, 0, SIZE);
		for (unsigned int i = 0; i < POSTS; i++)
			assert_succeeds(ep.send_cq);
	}
	for (unsigned int i = 0; i < POSTS; i++)
		post(&ep, IBV_WR_RDMA_WRITE, i * SIZE, SIZE);
	end(parent, *(const enum ending *)argument);
}

static void last_posts_of_a_run_arrive(void **state)
{
	FOR_EACH (ending, endings) {
		struct process child = child_start(write_and_end, (void *)ending);
		uint64_t deadline = now() + TIMEOUT_NS;
		struct endpoint ep;

		runner_case("ending %d", *ending);
		connect_hosts(child, &ep, false);
		while (!has_pattern(ep.buffer, PASSIVE_SEED, 0, (size_t)POSTS * SIZE)) {
			assert_true(now() < deadline);
			usleep(1000);
		}
		finish(child, &ep, *ending);
	}
}

static void echo_and_end(struct process parent, void *argument)
{
	struct endpoint ep;

	connect_hosts(parent, &ep, true);
	post_recv(&ep, 0, SIZE);
	notify(parent);
	for (unsigned int round = 0; round < ROUNDS; round++) {
		assert_succeeds(ep.recv_cq);
		post_recv(&ep, 0, SIZE);
		post(&ep, IBV_WR_SEND, 0, SIZE);
		assert_succeeds(ep.send_cq);
	}
	assert_succeeds(ep.recv_cq);
	end(parent, *(const enum ending *)argument);
}

static void last_message_of_a_ping_pong_is_acknowledged(void **state)
{
	FOR_EACH (ending, endings) {
		struct process child = child_start(echo_and_end, (void *)ending);
		struct endpoint ep;

		runner_case("ending %d", *ending);
		connect_hosts(child, &ep, false);
		await_notify(child);
		for (unsigned int round = 0; round <= ROUNDS; round++) {
			post_recv(&ep, 0, SIZE);
			post(&ep, IBV_WR_SEND, 0, SIZE);
			assert_succeeds(ep.send_cq);
			if (round < ROUNDS)
				assert_succeeds(ep.recv_cq);
		}
		finish(child, &ep, *ending);
	}
}

TOPIC("batches", cmocka_unit_test(last_posts_of_a_run_arrive),
      cmocka_unit_test(last_message_of_a_ping_pong_is_acknowledged))
