/* SPDX-License-Identifier: BSD-3-Clause */
/* Correct programs, in which valgrind and ThreadSanitizer must find nothing. */
#include <pthread.h>

#include "session.h"

static void whole_sessions(void **state)
{
	use_verbs();
	use_connection_manager();
}

/* As with a struct that has padding. */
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

static void *converse(void *unused)
{
	for (unsigned int round = 0; round < 3; round++)
		use_verbs();
	return NULL;
}

static void threads_have_sessions_of_their_own(void **state)
{
	pthread_t threads[2];

	FOR_EACH (thread, threads)
		assert_ok(pthread_create(thread, NULL, converse, NULL));
	FOR_EACH (thread, threads)
		assert_ok(pthread_join(*thread, NULL));
}

/* To the program, this process has one thread, and so its child may start more. */
static void child_is_a_peer(void **state)
{
	struct end *end = &((struct pair *)*state)->a;
	struct other child = start_passive(end, IBV_QPT_RC);

	post(end, IBV_WR_RDMA_READ, 0, PAGE);
	assert_succeeds(end->send_cq);
	assert_true(has_pattern(end->buffer, PASSIVE_SEED, 0, PAGE));
	tell(child);
	assert_ok(child_wait(child));
}

/* The only pointer to the block is then in the device's receive queue. */
static void program_ends_with_the_device_open(void **state)
{
	static struct end end;
	struct ibv_recv_wr receive = {.wr_id = (uintptr_t)malloc(100)}, *bad;

	end_open(&end, IBV_QPT_UD, 0);
	end_connect(&end, end_card(&end));
	assert_ok(ibv_post_recv(end.qp, &receive, &bad));
	explicit_bzero(&receive, sizeof(receive));
}

TOPIC("checked", cmocka_unit_test(whole_sessions), pair_test(payload_may_be_uninitialised),
      cmocka_unit_test(threads_have_sessions_of_their_own), pair_test(child_is_a_peer),
      cmocka_unit_test(program_ends_with_the_device_open))
