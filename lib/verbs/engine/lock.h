/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The lock of one device's engine. Its owner hardly ever waits, so other threads spin and then
 * yield. The owner's signals are deferred until it unlocks (shim/sigdefer.h).
 *
 * It is a biased lock. Usually one thread makes call after call. That thread gets the bias, and
 * then locks and unlocks with plain stores, until another thread revokes the bias with membarrier.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#include "base/barrier.h"

/* The most engine locks, and so the most devices, of one process. */
#define ENGINE_LOCKS_MAX 16

/* One thread's state. Its address identifies the thread. */
struct lock_thread {
	atomic_bool holds_by_bias[ENGINE_LOCKS_MAX];
	_Atomic uint64_t deferred_signals; /* a bit for each */
};

struct engine_lock {
	struct lock_thread *_Atomic bias_owner;
	struct lock_thread *_Atomic owner; /* NULL while it is free, or held by the bias */
	atomic_uint waiters;
	unsigned int index; /* in `holds_by_bias` */
	/* Set where a step may reach a cancellation point, as in a DPDK driver's system call. */
	bool always_disables_cancel;

	/* The lock protects these. */
	bool must_enable_cancel;
	bool may_bias;
	unsigned int streak; /* times in a row that `last_owner` has locked */
	const struct lock_thread *last_owner;
	pthread_key_t thread_exit_key;
};

extern _Thread_local struct lock_thread lock_self __attribute__((tls_model("initial-exec")));

/* For the owner, once a device is open: opening one registers the process for membarrier. */
void engine_lock_allow_bias(struct engine_lock *lock);
/* Keeps the owner from being cancelled until it unlocks. */
void engine_lock_disable_cancel(struct engine_lock *lock);
/* Unlocks and locks again, if another thread waits. */
void engine_lock_yield(struct engine_lock *lock);
/* In the child of a fork, where the other threads are gone. */
void engine_lock_atfork_child(struct engine_lock *lock);

/* The slow paths of the two functions below. */
void engine_lock_unbiased(struct engine_lock *lock);
void engine_unlock_slow(struct engine_lock *lock);
void engine_lock_unblock_signals(void);

static inline bool engine_lock_has_bias(const struct engine_lock *lock)
{
	return atomic_load_explicit(&lock->bias_owner, memory_order_relaxed) == &lock_self;
}

/* The lock is not recursive. */
static inline void engine_lock(struct engine_lock *lock)
{
	atomic_store_explicit(&lock_self.holds_by_bias[lock->index], true, memory_order_relaxed);
	/* Pairs with barrier_heavy in revoke_bias: that sees our store, or we see the bias gone. */
	barrier_light();
	if (unlikely(!engine_lock_has_bias(lock)))
		engine_lock_unbiased(lock);
	if (unlikely(lock->always_disables_cancel))
		engine_lock_disable_cancel(lock);
}

static inline void engine_unlock(struct engine_lock *lock)
{
	atomic_bool *holds_by_bias = &lock_self.holds_by_bias[lock->index];

	/* The release pairs with the acquire in revoke_bias. */
	if (likely(atomic_load_explicit(holds_by_bias, memory_order_relaxed) &&
		   !lock->must_enable_cancel))
		atomic_store_explicit(holds_by_bias, false, memory_order_release);
	else
		engine_unlock_slow(lock);
	/* A signal that arrives after this point runs its handler, and is not deferred. */
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&lock_self.deferred_signals, memory_order_relaxed) != 0))
		engine_lock_unblock_signals();
}

/* Also true in a signal handler that has interrupted the owner. */
static inline bool engine_lock_is_mine(const struct engine_lock *lock)
{
	return lock_self.holds_by_bias[lock->index] || lock->owner == &lock_self;
}

/* The caller has blocked `signal`. The next unlock unblocks it. */
static inline void engine_lock_defer_signal(int signal)
{
	lock_self.deferred_signals |= UINT64_C(1) << (signal - 1);
}
