/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A registration cache, as MPI libraries keep: hooks on the memory calls take its lock, and verbs
 * calls are made under that lock. This is a program of its own, since the hooks are for all of it.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "session.h"

#define PEERS 6

void libc_free(void *memory) __asm__("__libc_free");

static pthread_mutex_t cache = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static atomic_bool is_hooked;
static atomic_uint hooks_waiting;

static void take_cache_lock_briefly(void)
{
	if (!is_hooked)
		return;
	hooks_waiting++;
	pthread_mutex_lock(&cache);
	hooks_waiting--;
	pthread_mutex_unlock(&cache);
}

void free(void *memory)
{
	take_cache_lock_briefly();
	libc_free(memory);
}

int munmap(void *start, size_t length)
{
	take_cache_lock_briefly();
	return syscall(SYS_munmap, start, length);
}

int madvise(void *start, size_t length, int advice)
{
	take_cache_lock_briefly();
	return syscall(SYS_madvise, start, length, advice);
}

static void lock_cache(void)
{
	is_hooked = true;
	pthread_mutex_lock(&cache);
}

static void unlock_cache(void)
{
	pthread_mutex_unlock(&cache);
	is_hooked = false;
}

/* The last close ends our threads, which call free as they go. */
static void device_opens_works_and_closes_under_the_lock(void **state)
{
	int threads = count_entries("/proc/self/task");

	lock_cache();
	use_verbs();
	use_connection_manager();
	unlock_cache();
	/* They still wait in a hook, where the next test would count them. */
	await_thread_count(threads);
}

static atomic_bool is_done;

static void *create_and_destroy(void *context)
{
	for (unsigned int round = 0; round < 100; round++) {
		struct ibv_cq *cq = ibv_create_cq(context, round % 2 ? 4 : 100000, NULL, NULL, 0);

		assert_non_null(cq);
		assert_ok(ibv_destroy_cq(cq));
	}
	is_done = true;
	return NULL;
}

static void other_threads_calls_pass_no_hook(void **state)
{
	struct pair *pair = *state;
	pthread_t thread;

	lock_cache();
	assert_ok(pthread_create(&thread, NULL, create_and_destroy, pair->a.context));
	while (hooks_waiting == 0 && !is_done)
		sched_yield();
	assert_true(is_done);
	use_pair(pair);
	unlock_cache();
	assert_ok(pthread_join(thread, NULL));
}

/* The library's thread maps each peer's streams, and cleans up after the peer's exit. */
static void peers_come_and_go_while_the_lock_is_held(void **state)
{
	struct endpoint *ep = &((struct pair *)*state)->a;

	for (unsigned int i = 0; i < PEERS; i++) {
		struct process child = start_passive(ep, IBV_QPT_RC);

		lock_cache();
		post(ep, IBV_WR_RDMA_WRITE, 0, PAGE);
		assert_succeeds(ep->send_cq);
		child_kill(child);
		post(ep, IBV_WR_RDMA_WRITE, 0, PAGE);
		assert_ok(ibv_req_notify_cq(ep->send_cq, 0));
		await_cq_event(ep, ep->send_cq);
		assert_completes(ep->send_cq, IBV_WC_RETRY_EXC_ERR);
		assert_int_equal(hooks_waiting, 0);
		unlock_cache();
	}
}

TOPIC("locking_hooks", cmocka_unit_test(device_opens_works_and_closes_under_the_lock),
      pair_test(other_threads_calls_pass_no_hook),
      pair_test(peers_come_and_go_while_the_lock_is_held))
