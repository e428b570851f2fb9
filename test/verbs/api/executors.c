/* SPDX-License-Identifier: BSD-3-Clause */
/* Threads that write and read at the same time, beside one that keeps taking the engine lock. */
#include <pthread.h>
#include <stdatomic.h>

#include "fixture.h"

/* More threads than a process has executors. */
#define THREADS 10
#define ROUNDS 1500
#define LONG_LENGTH (20 * 1024)

struct worker {
	pthread_t thread;
	struct endpoint ep;
	struct endpoint target; /* unless that is in the child */
	uint32_t length;
};

static struct worker workers[THREADS];
static atomic_uint running;

static void post_by_builder(struct endpoint *ep, uint32_t length)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);

	ibv_wr_start(qp);
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_rdma_write(qp, ep->peer.key, ep->peer.addr);
	ibv_wr_set_sge(qp, ep->mr->lkey, (uintptr_t)ep->buffer, length);
	assert_ok(ibv_wr_complete(qp));
}

/* test_direct.py relies on ROUNDS writes and ROUNDS reads. */
static void *write_and_read_back(void *argument)
{
	struct worker *worker = argument;
	struct endpoint *ep = &worker->ep;
	uint32_t *first = (uint32_t *)ep->buffer;
	uint32_t *last = (uint32_t *)(ep->buffer + worker->length) - 1;

	for (uint32_t round = 1; round <= ROUNDS; round++) {
		*first = *last = round;
		if (round % 2 == 0)
			post(ep, IBV_WR_RDMA_WRITE, 0, worker->length);
		else
			post_by_builder(ep, worker->length);
		assert_succeeds(ep->send_cq);
		*first = *last = 0;
		post(ep, IBV_WR_RDMA_READ, 0, worker->length);
		assert_succeeds(ep->send_cq);
		assert_int_equal(*first, round);
		assert_int_equal(*last, round);
		/* An atomic needs the engine. */
		if (round % 500 == 0) {
			post(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, BUFFER - 8, 8);
			assert_succeeds(ep->send_cq);
		}
	}
	running--;
	return NULL;
}

static void run_workers(struct endpoint *other)
{
	running = THREADS;
	FOR_EACH (worker, workers)
		assert_ok(pthread_create(&worker->thread, NULL, write_and_read_back, worker));
	while (running != 0) {
		assert_ok(ibv_dereg_mr(ibv_reg_mr(other->pd, other->buffer, PAGE, ALL_ACCESS)));
		endpoint_renew(other, IBV_QPT_RC);
		usleep(1000);
	}
	FOR_EACH (worker, workers) {
		assert_ok(pthread_join(worker->thread, NULL));
		endpoint_close(&worker->ep);
	}
}

static void threads_access_their_own_process(void **state)
{
	FOR_EACH (worker, workers) {
		worker->length = (worker - workers) % 2 ? 8 : LONG_LENGTH;
		endpoint_open(&worker->ep, IBV_QPT_RC, 0);
		endpoint_open(&worker->target, IBV_QPT_RC, 0);
		endpoint_connect(&worker->ep, endpoint_info(&worker->target));
		endpoint_connect(&worker->target, endpoint_info(&worker->ep));
	}
	run_workers(&((struct pair *)*state)->a);
	FOR_EACH (worker, workers) {
		assert_int_equal(*(uint64_t *)(worker->target.buffer + BUFFER - 8), ROUNDS / 500);
		endpoint_close(&worker->target);
	}
}

static void be_target(struct process parent, void *unused)
{
	FOR_EACH (worker, workers)
		open_and_connect(parent, &worker->target, IBV_QPT_RC, 0);
	await_notify(parent);
}

static void threads_access_another_process(void **state)
{
	struct process child = child_start(be_target, NULL);

	FOR_EACH (worker, workers) {
		worker->length = LONG_LENGTH;
		open_and_connect(child, &worker->ep, IBV_QPT_RC, 0);
	}
	run_workers(&((struct pair *)*state)->a);
	child_end(child);
}

TOPIC("executors", pair_test(threads_access_their_own_process),
      pair_test(threads_access_another_process))
