/* SPDX-License-Identifier: BSD-3-Clause */
/* What --strict changes of the moments at which things happen. test_strict.py reads the output. */
#include <stdio.h>

#include "fixture.h"

#define WRITES 40

static void print_polls_until_each_completion(void **state)
{
	struct pair *pair = *state;

	printf("polls:");
	for (unsigned int i = 0; i < WRITES; i++) {
		unsigned int polls = 1;

		post(&pair->a, IBV_WR_RDMA_WRITE, 0, 8);
		while (ibv_poll_cq(pair->a.send_cq, 1, &(struct ibv_wc){0}) == 0)
			polls++;
		printf(" %u", polls);
	}
	printf("\n");
}

static void print_event_for_a_completion_before_the_arming(void **state)
{
	struct pair *pair = *state;
	bool has_event;

	post_recv(&pair->b, 0, 8);
	assert_empty(pair->b.recv_cq);
	post(&pair->a, IBV_WR_SEND, 0, 8);
	assert_succeeds(pair->a.send_cq);
	assert_ok(ibv_req_notify_cq(pair->b.recv_cq, 0));
	has_event = is_readable(pair->b.channel->fd, 0);
	printf("has event: %d\n", has_event);
	if (has_event)
		await_cq_event(&pair->b, pair->b.recv_cq);
}

/* Under --strict this never returns. */
static void block_with_completions_left(void **state)
{
	struct pair *pair = *state;
	struct ibv_cq *cq = pair->b.recv_cq;

	for (unsigned int i = 0; i < 2; i++) {
		post_recv(&pair->b, 0, 8);
		post(&pair->a, IBV_WR_SEND, 0, 8);
		assert_succeeds(pair->a.send_cq);
	}
	assert_ok(ibv_req_notify_cq(cq, 0));
	assert_succeeds(cq);
	assert_ok(ibv_get_cq_event(pair->b.channel, &cq, &(void *){NULL}));
	ibv_ack_cq_events(cq, 1);
}

static void send_and_exit(struct process parent, void *argument)
{
	struct endpoint ep;

	open_and_connect(parent, &ep, IBV_QPT_RC, 1);
	await_notify(parent);
	post(&ep, IBV_WR_SEND, 0, 8);
	_exit(0);
}

static void held_request_leaves_before_a_sudden_exit(void **state)
{
	struct process child = child_start(send_and_exit, NULL);
	struct endpoint ep;

	open_and_connect(child, &ep, IBV_QPT_RC, 2);
	post_recv(&ep, 0, 8);
	notify(child);
	assert_succeeds(ep.recv_cq);
	assert_ok(child_wait(child));
	endpoint_close(&ep);
}

TOPIC("timing", pair_test(print_polls_until_each_completion),
      pair_test(print_event_for_a_completion_before_the_arming),
      pair_test(block_with_completions_left),
      cmocka_unit_test(held_request_leaves_before_a_sudden_exit))
