/* SPDX-License-Identifier: BSD-3-Clause */
/* Many threads at once, and threads that are cancelled or interrupted in a call. */
#include <pthread.h>
#include <signal.h>
#include <sys/time.h>

#include "fixture.h"

#define THREADS 6
#define EACH 2000

static void run_threads(void *(*function)(void *argument), void *argument)
{
	pthread_t threads[THREADS];

	FOR_EACH (thread, threads)
		assert_ok(pthread_create(thread, NULL, function, argument));
	FOR_EACH (thread, threads)
		assert_ok(pthread_join(*thread, NULL));
}

static struct {
	_Atomic unsigned int posted;
	_Atomic uint8_t seen[THREADS * EACH];
} tally;

static int post_increment(struct endpoint *ep, unsigned int id)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(ep->qp);
	struct ibv_sge sge = sge_of(ep, 0, 8);
	struct ibv_send_wr wr = wr_of(ep, IBV_WR_ATOMIC_FETCH_AND_ADD, &sge);

	wr.wr_id = id;
	if (id % 2 == 0)
		return post_wr(ep->qp, &wr);
	ibv_wr_start(qp);
	qp->wr_id = id;
	qp->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_fetch_add(qp, ep->peer.key, ep->peer.addr, 1);
	ibv_wr_set_sge_list(qp, 1, &sge);
	return ibv_wr_complete(qp);
}

/* Polls one completion, perhaps another thread's, for each request that it posts. */
static void *share_a_qp(void *argument)
{
	struct endpoint *ep = argument;

	for (unsigned int i = 0; i < EACH; i++) {
		assert_ok(post_increment(ep, tally.posted++));
		tally.seen[assert_succeeds(ep->send_cq).wr_id]++;
	}
	return NULL;
}

static void threads_share_a_qp_and_its_cq(void **state)
{
	struct pair *pair = *state;
	uint64_t *word = (uint64_t *)pair->b.buffer;

	*word = 0;
	run_threads(share_a_qp, &pair->a);
	assert_int_equal(*word, THREADS * EACH);
	FOR_EACH (seen, tally.seen)
		assert_int_equal(*seen, 1);
}

static void *work_alone(void *unused)
{
	for (unsigned int round = 0; round < 10; round++) {
		struct endpoint a, b;

		endpoint_open(&a, IBV_QPT_RC, 0);
		endpoint_open(&b, IBV_QPT_RC, 0);
		endpoint_connect(&a, endpoint_info(&b));
		endpoint_connect(&b, endpoint_info(&a));
		for (unsigned int i = 0; i < EACH / 10; i++) {
			*(uint64_t *)a.buffer = (uintptr_t)&a + i;
			exchange(&a, &b);
			assert_int_equal(*(uint64_t *)b.buffer, (uintptr_t)&a + i);
		}
		endpoint_close(&a);
		endpoint_close(&b);
	}
	return NULL;
}

static void threads_create_use_and_destroy_their_own(void **state)
{
	run_threads(work_alone, NULL);
}

static void *wait_for_event(void *argument)
{
	struct ibv_cq *cq;

	ibv_get_cq_event(((struct endpoint *)argument)->channel, &cq, &(void *){NULL});
	return NULL;
}

static void *wait_for_async(void *argument)
{
	ibv_get_async_event(((struct endpoint *)argument)->context, &(struct ibv_async_event){0});
	return NULL;
}

static void *poll_for_ever(void *argument)
{
	while (ibv_poll_cq(((struct endpoint *)argument)->send_cq, 1, &(struct ibv_wc){0}) == 0)
		pthread_testcancel();
	return NULL;
}

static void *(*const endless_calls[])(void *argument) = {wait_for_event, wait_for_async,
							 poll_for_ever};

static void cancelled_thread_leaves_the_device_usable(void **state)
{
	struct pair *pair = *state;
	pthread_t thread;
	void *result;

	FOR_EACH (function, endless_calls)
		for (unsigned int delay = 0; delay < 2000; delay += 200) {
			assert_ok(pthread_create(&thread, NULL, *function, &pair->b));
			usleep(delay);
			assert_ok(pthread_cancel(thread));
			assert_ok(pthread_join(thread, &result));
			assert_ptr_equal(result, PTHREAD_CANCELED);
			exchange(&pair->a, &pair->b);
		}
}

/*
 * With a cancellation pending, makes calls that need the kernel: for a new peer, a doorbell, an
 * event, a page fault and a failure.
 */
static void *call_though_cancelled(void *argument)
{
	struct endpoint *ep = argument;
	struct ibv_mr *mr = ibv_reg_mr(ep->pd, map_pages(PAGE), PAGE,
				       IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_ON_DEMAND);
	struct ibv_sge sge = sge_of(ep, 0, 8);
	struct ibv_send_wr wr = wr_of(ep, IBV_WR_RDMA_READ, &sge);

	if (mr != NULL)
		sge = (struct ibv_sge){(uintptr_t)mr->addr, 8, mr->lkey};
	pthread_cancel(pthread_self());
	assert_ok(ibv_req_notify_cq(ep->send_cq, false));
	assert_ok(post_wr(ep->qp, &wr));
	assert_succeeds(ep->send_cq);
	wr.wr.rdma.rkey ^= 1;
	assert_ok(post_wr(ep->qp, &wr));
	assert_completes(ep->send_cq, IBV_WC_REM_ACCESS_ERR);
	if (mr != NULL)
		assert_ok(ibv_dereg_mr(mr));
	assert_ok(ibv_dereg_mr(ibv_reg_mr(ep->pd, ep->buffer, PAGE, ALL_ACCESS)));
	return NULL;
}

static void only_waiting_is_a_cancellation_point(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct process child = start_passive(ep, IBV_QPT_RC);
	pthread_t thread;
	void *result;

	assert_ok(pthread_create(&thread, NULL, call_though_cancelled, ep));
	assert_ok(pthread_join(thread, &result));
	assert_null(result);
	notify(child);
	assert_ok(child_wait(child));
}

static void exit_among_busy_threads(struct process parent, void *unused)
{
	struct pair *pair;
	pthread_t thread;
	void *state;

	pair_setup(&state);
	pair = state;
	FOR_EACH (function, endless_calls)
		assert_ok(pthread_create(&thread, NULL, *function, &pair->b));
	for (unsigned int i = 0; i < 10; i++)
		post(&pair->a, IBV_WR_RDMA_READ, 0, BUFFER);
	assert_succeeds(pair->a.send_cq);
}

static void process_may_exit_while_its_threads_make_calls(void **state)
{
	for (unsigned int round = 0; round < 5; round++)
		assert_ok(child_wait(child_start(exit_among_busy_threads, NULL)));
}

static void interrupt_soon(void (*handler)(int signal), unsigned int us)
{
	assert_ok(sigaction(SIGALRM, &(struct sigaction){.sa_handler = handler}, NULL));
	assert_ok(setitimer(ITIMER_REAL, &(struct itimerval){{0, us}, {0, us}}, NULL));
}

static void do_nothing(int signal)
{
}

static void signal_interrupts_a_wait(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;
	struct ibv_cq *cq;

	interrupt_soon(do_nothing, 2000);
	assert_fails(ibv_get_cq_event(ep->channel, &cq, &(void *){NULL}), -1, EINTR);
	assert_fails(ibv_get_async_event(ep->context, &(struct ibv_async_event){0}), -1, EINTR);
	interrupt_soon(SIG_IGN, 0);
}

static void *pair_to_destroy;

static void tear_down_and_exit(int signal)
{
	pair_teardown(&pair_to_destroy);
	exit(EXIT_SUCCESS);
}

static void run_until_interrupted(struct process parent, void *argument)
{
	struct pair *pair;

	pair_setup(&pair_to_destroy);
	pair = pair_to_destroy;
	exchange(&pair->a, &pair->b);
	interrupt_soon(tear_down_and_exit, *(unsigned int *)argument);
	for (;;) {
		post(&pair->a, IBV_WR_RDMA_WRITE, 0, BUFFER);
		assert_succeeds(pair->a.send_cq);
	}
}

/* POSIX does not allow these calls in a signal handler, but many programs make them. */
static void handler_may_destroy_what_its_thread_was_polling(void **state)
{
	for (unsigned int delay = 1000; delay < 3000; delay += 200)
		assert_ok(child_wait(child_start(run_until_interrupted, &delay)));
}

TOPIC("threads", pair_test(threads_share_a_qp_and_its_cq),
      cmocka_unit_test(threads_create_use_and_destroy_their_own),
      pair_test(cancelled_thread_leaves_the_device_usable),
      pair_test(only_waiting_is_a_cancellation_point),
      cmocka_unit_test(process_may_exit_while_its_threads_make_calls),
      pair_test(signal_interrupts_a_wait),
      cmocka_unit_test(handler_may_destroy_what_its_thread_was_polling))
