/* SPDX-License-Identifier: BSD-3-Clause */
/* Correct programs, in which valgrind and ThreadSanitizer must find nothing. */
#include <pthread.h>

#include "session.h"

static void whole_sessions_are_clean(void **state)
{
	use_verbs();
	use_connection_manager();
}

/* A program may send uninitialised bytes, such as a struct's padding. */
static void payload_may_be_uninitialised(void **state)
{
	struct pair *pair = *state;
	uint8_t *block = malloc(3 * PAGE);
	struct ibv_mr *mr = ibv_reg_mr(pair->a.pd, block, 3 * PAGE, ALL_ACCESS);
	struct ibv_sge sge = {(uintptr_t)block, 3 * PAGE, mr->lkey};
	struct ibv_send_wr wr = wr_of(&pair->a, IBV_WR_RDMA_WRITE, &sge);

	wr.wr.rdma.remote_addr = pair->a.peer.addr;
	assert_ok(post_wr(pair->a.qp, &wr));
	assert_succeeds(pair->a.send_cq);
	sge.length = INLINE;
	wr.send_flags |= IBV_SEND_INLINE;
	assert_ok(post_wr(pair->a.qp, &wr));
	assert_succeeds(pair->a.send_cq);

	/* What a read brings is initialised. */
	fill_pattern(pair->b.buffer, pair->b.seed, PAGE);
	sge.length = PAGE;
	wr = wr_of(&pair->a, IBV_WR_RDMA_READ, &sge);
	wr.wr.rdma.remote_addr = pair->a.peer.addr;
	assert_ok(post_wr(pair->a.qp, &wr));
	assert_succeeds(pair->a.send_cq);
	assert_true(has_pattern(block, pair->b.seed, 0, PAGE));
	assert_ok(ibv_dereg_mr(mr));
	free(block);
}

static void *run_sessions(void *unused)
{
	for (unsigned int round = 0; round < 3; round++)
		use_verbs();
	return NULL;
}

static void threads_have_sessions_of_their_own(void **state)
{
	pthread_t threads[2];

	FOR_EACH (thread, threads)
		assert_ok(pthread_create(thread, NULL, run_sessions, NULL));
	FOR_EACH (thread, threads)
		assert_ok(pthread_join(*thread, NULL));
}

/* To the program, this process has one thread, and so its child may start more. */
static void child_is_a_peer(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_passive(ep, IBV_QPT_RC);

	post(ep, IBV_WR_RDMA_READ, 0, PAGE);
	assert_succeeds(ep->send_cq);
	assert_true(has_pattern(ep->buffer, PASSIVE_SEED, 0, PAGE));
	notify(child);
	assert_ok(child_wait(child));
}

/* The only pointer to the block is then in the device's receive queue. */
static void program_ends_with_the_device_open(void **state)
{
	static struct endpoint ep;
	struct ibv_recv_wr receive = {.wr_id = (uintptr_t)malloc(100)}, *bad;

	endpoint_open(&ep, IBV_QPT_UD, 0);
	endpoint_connect(&ep, endpoint_info(&ep));
	assert_ok(ibv_post_recv(ep.qp, &receive, &bad));
	explicit_bzero(&receive, sizeof(receive));
}

TOPIC("checked", cmocka_unit_test(whole_sessions_are_clean),
      pair_test(payload_may_be_uninitialised), cmocka_unit_test(threads_have_sessions_of_their_own),
      pair_test(child_is_a_peer), cmocka_unit_test(program_ends_with_the_device_open))
