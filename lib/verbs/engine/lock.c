/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/engine/lock.h"

#include <sched.h>
#include <signal.h>
#include <time.h>

#include <rte_pause.h>

#include "base/cancel.h"
#include "base/checkers.h"

/* A waiter spins so many times, then yields so many times, and then sleeps. */
#define SPINS 64
#define YIELDS 64
/* A new waiter leaves the lock to earlier ones for so many tries. */
#define HEAD_START 4
/* Locks in a row that earn the bias. Revoking it costs about what these would have saved. */
#define BIAS_STREAK 512

_Thread_local struct lock_thread lock_self;

static void back_off(unsigned int tries)
{
	if (tries < SPINS) {
		rte_pause();
	} else if (tries < SPINS + YIELDS) {
		sched_yield();
	} else {
		/* Yielding does not let an owner of lower priority run. */
		UNCANCELLABLE;

		nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
	}
}

static bool try_acquire(struct engine_lock *lock)
{
	struct lock_thread *none = NULL;

	if (atomic_load_explicit(&lock->owner, memory_order_relaxed) != NULL)
		return false;
	/* The acquire pairs with the release in release_unbiased. */
	return atomic_compare_exchange_strong_explicit(&lock->owner, &none, &lock_self,
						       memory_order_acquire, memory_order_relaxed);
}

/* Earlier waiters get a head start, so that a thread that polls in a loop starves none of them. */
static void wait_and_acquire(struct engine_lock *lock)
{
	unsigned int tries = 0;

	if (atomic_fetch_add(&lock->waiters, 1) != 0)
		while (tries < HEAD_START)
			back_off(tries++);
	while (!try_acquire(lock))
		back_off(tries++);
	atomic_fetch_sub(&lock->waiters, 1);
}

static void revoke_bias(struct engine_lock *lock)
{
	struct lock_thread *biased = atomic_load_explicit(&lock->bias_owner, memory_order_relaxed);
	unsigned int tries = 0;

	if (biased == NULL)
		return;
	atomic_store(&lock->bias_owner, NULL);
	/* Pairs with barrier_light in engine_lock. */
	barrier_heavy();
	/* The acquire pairs with the release in engine_unlock. */
	while (atomic_load_explicit(&biased->holds_by_bias[lock->index], memory_order_acquire))
		back_off(tries++);
}

static void acquire_unbiased(struct engine_lock *lock)
{
	if (atomic_load_explicit(&lock->waiters, memory_order_relaxed) != 0 || !try_acquire(lock))
		wait_and_acquire(lock);
	revoke_bias(lock);
	checkers_acquire(lock);
}

static void release_unbiased(struct engine_lock *lock)
{
	checkers_release(lock);
	/* Pairs with the acquire in try_acquire. */
	atomic_store_explicit(&lock->owner, NULL, memory_order_release);
}

/* A thread gives up its bias as it ends, since revoke_bias would read its thread-local memory. */
static void on_thread_exit(void *argument)
{
	struct engine_lock *lock = argument;

	acquire_unbiased(lock);
	lock->last_owner = NULL;
	engine_unlock(lock);
}

void engine_lock_unbiased(struct engine_lock *lock)
{
	/* A thread in revoke_bias may be waiting for this. Pairs with the acquire there. */
	atomic_store_explicit(&lock_self.holds_by_bias[lock->index], false, memory_order_release);
	acquire_unbiased(lock);
	lock->streak = lock->last_owner == &lock_self ? lock->streak + 1 : 0;
	lock->last_owner = &lock_self;
	if (lock->streak == BIAS_STREAK && lock->may_bias &&
	    pthread_setspecific(lock->thread_exit_key, lock) == 0)
		atomic_store_explicit(&lock->bias_owner, &lock_self, memory_order_relaxed);
}

void engine_unlock_slow(struct engine_lock *lock)
{
	atomic_bool *holds_by_bias = &lock_self.holds_by_bias[lock->index];
	bool must_enable_cancel = lock->must_enable_cancel;

	lock->must_enable_cancel = false;
	/* The release pairs with the acquire in revoke_bias. */
	if (atomic_load_explicit(holds_by_bias, memory_order_relaxed))
		atomic_store_explicit(holds_by_bias, false, memory_order_release);
	else
		release_unbiased(lock);
	if (must_enable_cancel)
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
}

void engine_lock_disable_cancel(struct engine_lock *lock)
{
	if (cancel_disable() == PTHREAD_CANCEL_ENABLE)
		lock->must_enable_cancel = true;
}

void engine_lock_allow_bias(struct engine_lock *lock)
{
	/* valgrind and ThreadSanitizer must see every lock, and the fast path hides it. */
	if (!lock->may_bias && !checkers_need_locks())
		lock->may_bias = pthread_key_create(&lock->thread_exit_key, on_thread_exit) == 0;
}

void engine_lock_yield(struct engine_lock *lock)
{
	bool has_waiters = atomic_load_explicit(&lock->waiters, memory_order_relaxed) != 0;
	bool holds_by_bias =
		atomic_load_explicit(&lock_self.holds_by_bias[lock->index], memory_order_relaxed);

	/* The two differ while a thread revokes our bias, or when we have just earned it. */
	if (has_waiters || engine_lock_has_bias(lock) != holds_by_bias) {
		engine_unlock(lock);
		engine_lock(lock);
	}
}

void engine_lock_atfork_child(struct engine_lock *lock)
{
	lock->waiters = 0;
	if (lock->owner != &lock_self)
		lock->owner = NULL;
}

void engine_lock_unblock_signals(void)
{
	uint64_t deferred = atomic_exchange(&lock_self.deferred_signals, 0);
	sigset_t signals;

	sigemptyset(&signals);
	for (; deferred != 0; deferred &= deferred - 1)
		sigaddset(&signals, __builtin_ctzll(deferred) + 1);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}
