/* SPDX-License-Identifier: BSD-3-Clause */
/* Who holds the engine. Holders never wait for anything, so the others spin, and then yield. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <rte_branch_prediction.h>

extern struct hold {
	const volatile void *_Atomic holder;
	atomic_uint waiters;
} hold;

/* A bit for each signal that waits until this thread lets go. Its address names the thread. */
extern _Thread_local volatile uint64_t hold_postponed __attribute__((tls_model("initial-exec")));

static inline bool hold_try(void)
{
	const volatile void *none = NULL;

	return atomic_compare_exchange_strong_explicit(&hold.holder, &none, &hold_postponed,
						       memory_order_acquire, memory_order_relaxed);
}

void hold_wait(void);

static inline void hold_take(void)
{
	/* A thread that polls in a loop must not keep the others out. */
	if (unlikely(atomic_load_explicit(&hold.waiters, memory_order_relaxed) != 0 || !hold_try()))
		hold_wait();
}

static inline void hold_postpone(int signal)
{
	hold_postponed |= UINT64_C(1) << (signal - 1);
}

void hold_unblock_postponed(void);

static inline void hold_release(void)
{
	/* Pairs with the acquire in hold_try. */
	atomic_store_explicit(&hold.holder, NULL, memory_order_release);
	atomic_signal_fence(memory_order_seq_cst);
	if (unlikely(hold_postponed != 0))
		hold_unblock_postponed();
}

/* True in a signal's handler that has interrupted a call of ours. */
static inline bool hold_is_mine(void)
{
	return atomic_load_explicit(&hold.holder, memory_order_relaxed) == &hold_postponed;
}
