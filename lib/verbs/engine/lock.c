/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/engine/lock.h"

#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>

#include <rte_pause.h>

#include "base/cancel.h"
#include "base/checkers.h"
#include "base/host.h"
#include "base/raw_syscall.h"

/* A waiter spins for a few microseconds, which is longer than most calls hold the lock. */
#define SPINS 128
/* A new waiter leaves the lock to earlier ones for so many spins. */
#define HEAD_START 8
/* A waiter lets a run of posts go on for so many checks. */
#define RUN_CHECKS 16
#define SPINS_PER_RUN_CHECK 32

_Thread_local struct lock_thread lock_self;

void engine_lock_init(struct engine_lock *lock, bool always_disables_cancel)
{
	lock->always_disables_cancel = always_disables_cancel;
	lock->tells_checkers = checkers_need_locks();
}

/* Earlier waiters get a head start, so that a thread that polls in a loop starves none of them. */
static bool spin(struct engine_lock *lock)
{
	unsigned int first_try = atomic_fetch_add(&lock->spinners, 1) != 0 ? HEAD_START : 0;
	bool has_lock = false;

	for (unsigned int i = 0; i < SPINS && !has_lock; i++) {
		has_lock = i >= first_try &&
			   atomic_load_explicit(&lock->owner, memory_order_relaxed) == NULL &&
			   engine_try_lock(lock);
		if (!has_lock)
			rte_pause();
	}
	atomic_fetch_sub(&lock->spinners, 1);
	return has_lock;
}

/* Each change of owner moves the engine to another CPU's cache, which takes as long as ten posts.
 */
static void wait_for_run_to_end(const struct engine_lock *lock)
{
	unsigned int seen = 0;

	for (unsigned int i = 0; i < RUN_CHECKS; i++) {
		unsigned int posts = atomic_load_explicit(&lock->posts, memory_order_relaxed);

		if (posts == 0 || posts == seen)
			return;
		seen = posts;
		for (unsigned int j = 0; j < SPINS_PER_RUN_CHECK; j++)
			rte_pause();
	}
}

static void wait_for_lock(struct engine_lock *lock)
{
	wait_for_run_to_end(lock);
	if (spin(lock))
		return;
	do {
		lock->has_sleepers = 1;
		if (engine_try_lock(lock))
			return;
		raw_syscall(SYS_futex, (long)&lock->has_sleepers, FUTEX_WAIT_PRIVATE, 1);
	} while (!spin(lock));
	/* The unlock that woke this thread has cleared the word, though others may sleep on it. */
	lock->has_sleepers = 1;
}

void engine_lock_wait(struct engine_lock *lock)
{
	uint64_t began = host_monotonic_ns();

	wait_for_lock(lock);
	lock_self.contended_ns += host_monotonic_ns() - began;
}

void engine_lock_finish(struct engine_lock *lock)
{
	/* Pairs with engine_lock_shared: each side locks its own word, and then loads the other's.
	 */
	for (unsigned int i = 0; i < lock->sharer_count; i++) {
		struct engine_lock *sharer = lock->sharers[i];

		if (sharer->owner == NULL)
			continue;
		engine_lock_wait(sharer);
		engine_unlock(sharer);
	}
	if (lock->tells_checkers)
		checkers_acquire(lock);
	if (lock->always_disables_cancel)
		engine_lock_disable_cancel(lock);
}

static void unblock_signals(void)
{
	uint64_t deferred = atomic_exchange(&lock_self.deferred_signals, 0);
	sigset_t signals;

	sigemptyset(&signals);
	for (; deferred != 0; deferred &= deferred - 1)
		sigaddset(&signals, __builtin_ctzll(deferred) + 1);
	pthread_sigmask(SIG_UNBLOCK, &signals, NULL);
}

void engine_unlock_finish(struct engine_lock *lock)
{
	if (lock->has_sleepers != 0 && atomic_exchange(&lock->has_sleepers, 0) != 0) {
		uint64_t began = host_monotonic_ns();

		raw_syscall(SYS_futex, (long)&lock->has_sleepers, FUTEX_WAKE_PRIVATE, 1);
		lock_self.contended_ns += host_monotonic_ns() - began;
	}
	if (lock_self.deferred_signals != 0)
		unblock_signals();
}

void engine_unlock_annotated(struct engine_lock *lock)
{
	bool must_enable_cancel = lock->must_enable_cancel;

	lock->must_enable_cancel = false;
	if (lock->tells_checkers)
		checkers_release(lock);
	lock->owner = NULL;
	engine_unlock_finish(lock);
	if (must_enable_cancel)
		pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, NULL);
}

void engine_lock_disable_cancel(struct engine_lock *lock)
{
	if (cancel_disable() == PTHREAD_CANCEL_ENABLE)
		lock->must_enable_cancel = true;
}

void engine_lock_yield(struct engine_lock *lock)
{
	if (engine_lock_has_waiters(lock)) {
		engine_unlock(lock);
		engine_lock(lock);
	}
}

void engine_lock_add_sharer(struct engine_lock *lock, struct engine_lock *sharer)
{
	for (unsigned int i = 0; i < lock->sharer_count; i++)
		if (lock->sharers[i] == sharer)
			return;
	lock->sharers[lock->sharer_count] = sharer;
	lock->sharer_count++;
}

void engine_lock_shared(struct engine_lock *lock, struct engine_lock *sharer)
{
	/* If waiters queued for the lock instead, each would keep the next one out in turn. */
	for (unsigned int i = 0; i < SPINS; i++) {
		if (atomic_load_explicit(&lock->owner, memory_order_relaxed) != NULL) {
			rte_pause();
			continue;
		}
		engine_lock(sharer);
		if (likely(lock->owner == NULL))
			return;
		engine_unlock(sharer);
	}
	engine_lock(lock);
	engine_lock(sharer);
	engine_unlock(lock);
}

bool engine_lock_is_held_here(const struct engine_lock *lock)
{
	for (unsigned int i = 0; i < lock->sharer_count; i++)
		if (engine_lock_is_mine(lock->sharers[i]))
			return true;
	return engine_lock_is_mine(lock);
}

static void forget_other_threads(struct engine_lock *lock)
{
	lock->spinners = 0;
	lock->has_sleepers = 0;
	if (lock->owner != &lock_self)
		lock->owner = NULL;
}

void engine_lock_atfork_child(struct engine_lock *lock)
{
	for (unsigned int i = 0; i < lock->sharer_count; i++)
		forget_other_threads(lock->sharers[i]);
	forget_other_threads(lock);
}
