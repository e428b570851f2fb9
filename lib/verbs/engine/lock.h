/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Who holds the engine. Holders never wait for anything, so the others spin, and then yield.
 *
 * Mostly one thread makes call after call. That one becomes the favourite, and then comes and goes
 * with plain stores, until another wants the engine.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

#include "base/barrier.h"

struct holder {
	atomic_bool is_inside;	    /* as the favourite */
	_Atomic uint64_t postponed; /* a bit for each signal that waits until it lets go */
};

extern struct hold {
	struct holder *_Atomic favourite;
	struct holder *_Atomic locker;
	atomic_uint waiters;
} hold;

extern _Thread_local struct holder hold_self __attribute__((tls_model("initial-exec")));

/* For the holder, once a device is open, which prepares the barrier. */
void hold_allow_favour(void);
void hold_lock(void);
void hold_unlock(void);
void hold_unblock_postponed(void);
/* Lets the threads that wait have their turn. */
void hold_pass(void);
/* In the child of a fork. */
void hold_forget_others(void);

static inline bool hold_is_favourite(void)
{
	return atomic_load_explicit(&hold.favourite, memory_order_relaxed) == &hold_self;
}

static inline void hold_take(void)
{
	atomic_store_explicit(&hold_self.is_inside, true, memory_order_relaxed);
	/* Pairs with the barrier of whoever ends the favour: it sees us inside, or we see that. */
	barrier_light();
	if (unlikely(!hold_is_favourite()))
		hold_lock();
}

static inline void hold_release(void)
{
	/* Pairs with an acquire in hold_lock. */
	if (likely(atomic_load_explicit(&hold_self.is_inside, memory_order_relaxed)))
		atomic_store_explicit(&hold_self.is_inside, false, memory_order_release);
	else
		hold_unlock();
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(atomic_load_explicit(&hold_self.postponed, memory_order_relaxed) != 0))
		hold_unblock_postponed();
}

/* True in a signal's handler that has interrupted a call of ours. */
static inline bool hold_is_mine(void)
{
	return hold_self.is_inside || hold.locker == &hold_self;
}

static inline void hold_postpone(int signal)
{
	hold_self.postponed |= UINT64_C(1) << (signal - 1);
}
