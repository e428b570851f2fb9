/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lock of one device's engine. A waiter spins briefly and then sleeps on a futex, as with
 * pthread's mutex. But the word that locks also names the owner, so that a signal handler can tell
 * that it has interrupted the owner, and defer the signal until the unlock (shim/sigdefer.h).
 *
 * Threads can also share the lock. Each then holds a lock of its own, a *sharer*, and the owner
 * waits for all those. So threads that share write no common cache line.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#include "uroce_limits.h"

/* One thread's state. Its address identifies the thread. */
struct lock_thread {
	_Atomic uint64_t deferred_signals; /* a bit for each */
	uint64_t contended_ns; /* spent in waiting for locks, and in waking their waiters */
};

struct engine_lock {
	struct lock_thread *_Atomic owner; /* NULL while it is free */
	atomic_uint spinners;
	atomic_uint posts;	  /* since a poll last found nothing to do */
	atomic_uint has_sleepers; /* the futex */
	/* Set where a step may reach a cancellation point, as in a DPDK driver's system call. */
	bool always_disables_cancel;
	bool tells_checkers; /* see engine_lock_init */
	/* The lock protects the rest. */
	bool must_enable_cancel;
	_Atomic uint8_t sharer_count;
	struct engine_lock *sharers[MAX_EXECUTORS];
};

extern _Thread_local struct lock_thread lock_self __attribute__((tls_model("initial-exec")));

/* The lock must be zeroed first. */
void engine_lock_init(struct engine_lock *lock, bool always_disables_cancel);
/* Keeps the owner from being cancelled until it unlocks. */
void engine_lock_disable_cancel(struct engine_lock *lock);
/* Unlocks and locks again, if another thread waits. */
void engine_lock_yield(struct engine_lock *lock);
/* For the owner. `sharer` lasts as long as the lock. Adding one again does nothing. */
void engine_lock_add_sharer(struct engine_lock *lock, struct engine_lock *sharer);
/* Locks `sharer`, at a moment when the lock has no owner. engine_unlock(sharer) ends that. */
void engine_lock_shared(struct engine_lock *lock, struct engine_lock *sharer);
/* Whether this thread owns or shares the lock. Safe in a signal handler. */
bool engine_lock_is_held_here(const struct engine_lock *lock);
/* In the child of a fork, where the other threads are gone. */
void engine_lock_atfork_child(struct engine_lock *lock);

/* The slow paths of engine_lock. */
void engine_lock_wait(struct engine_lock *lock);
void engine_lock_finish(struct engine_lock *lock);
/* Those of engine_unlock. */
void engine_unlock_annotated(struct engine_lock *lock);
void engine_unlock_finish(struct engine_lock *lock);

static inline bool engine_try_lock(struct engine_lock *lock)
{
	struct lock_thread *none = NULL;

	return atomic_compare_exchange_strong(&lock->owner, &none, &lock_self);
}

static inline void engine_lock_enter(struct engine_lock *lock)
{
	if (unlikely(lock->always_disables_cancel || lock->tells_checkers ||
		     atomic_load_explicit(&lock->sharer_count, memory_order_relaxed) != 0))
		engine_lock_finish(lock);
}

/* engine_lock, if that needs no wait for another owner. */
static inline bool engine_lock_if_free(struct engine_lock *lock)
{
	if (!engine_try_lock(lock))
		return false;
	engine_lock_enter(lock);
	return true;
}

/* The lock is not recursive. */
static inline void engine_lock(struct engine_lock *lock)
{
	if (unlikely(atomic_load_explicit(&lock->spinners, memory_order_relaxed) != 0 ||
		     !engine_try_lock(lock)))
		engine_lock_wait(lock);
	engine_lock_enter(lock);
}

static inline bool engine_lock_has_waiters(const struct engine_lock *lock)
{
	return atomic_load_explicit(&lock->spinners, memory_order_relaxed) != 0 ||
	       atomic_load_explicit(&lock->has_sleepers, memory_order_relaxed) != 0;
}

/* For the owner. A thread that keeps posting keeps the lock for a few microseconds. */
static inline void engine_lock_count_post(struct engine_lock *lock)
{
	atomic_store_explicit(&lock->posts,
			      atomic_load_explicit(&lock->posts, memory_order_relaxed) + 1,
			      memory_order_relaxed);
}

static inline void engine_lock_end_posts(struct engine_lock *lock)
{
	atomic_store_explicit(&lock->posts, 0, memory_order_relaxed);
}

static inline void engine_unlock(struct engine_lock *lock)
{
	if (unlikely(lock->must_enable_cancel || lock->tells_checkers)) {
		engine_unlock_annotated(lock);
		return;
	}
	/* This store and the load pair with those of a sleeper, in engine_lock_wait. */
	lock->owner = NULL;
	/* A signal that arrives from here on runs its handler, and is not deferred. */
	if (unlikely(lock->has_sleepers != 0 || lock_self.deferred_signals != 0))
		engine_unlock_finish(lock);
}

/* Also true in a signal handler that has interrupted the owner. */
static inline bool engine_lock_is_mine(const struct engine_lock *lock)
{
	return atomic_load_explicit(&lock->owner, memory_order_relaxed) == &lock_self;
}

/* The caller has blocked `signal`. The next unlock unblocks it. */
static inline void engine_lock_defer_signal(int signal)
{
	lock_self.deferred_signals |= UINT64_C(1) << (signal - 1);
}
