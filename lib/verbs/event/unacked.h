/* SPDX-License-Identifier: BSD-3-Clause */
/* Counts the events that the program has read. An object is destroyed only once all are acked. */
#pragma once

#include <errno.h>
#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include <rte_common.h>

#define UNACKED_HAS_WAITER (UINT32_C(1) << 31)

struct unacked_events {
	_Atomic uint32_t word; /* the count, and UNACKED_HAS_WAITER */
};

static inline void unacked_add(struct unacked_events *unacked)
{
	unacked->word++;
}

/* The object may be freed once the count falls. Waking a futex in freed memory is harmless. */
static inline void unacked_ack(struct unacked_events *unacked, uint32_t count)
{
	uint32_t old = unacked->word;
	uint32_t lower;

	do {
		/* Some programs acknowledge more events than they got. */
		lower = old - RTE_MIN(count, old & ~UNACKED_HAS_WAITER);
	} while (!atomic_compare_exchange_weak(&unacked->word, &old, lower));
	if (old & UNACKED_HAS_WAITER)
		syscall(SYS_futex, &unacked->word, FUTEX_WAKE_PRIVATE, INT_MAX);
}

/* Waits until the count is 0, or has not fallen for `timeout`, if given. Returns the count. */
static inline uint32_t unacked_wait(struct unacked_events *unacked, const struct timespec *timeout)
{
	for (;;) {
		uint32_t seen = atomic_fetch_or(&unacked->word, UNACKED_HAS_WAITER);

		if ((seen & ~UNACKED_HAS_WAITER) == 0)
			break;
		if (syscall(SYS_futex, &unacked->word, FUTEX_WAIT_PRIVATE,
			    seen | UNACKED_HAS_WAITER, timeout) != 0 &&
		    errno == ETIMEDOUT)
			break;
	}
	return atomic_fetch_and(&unacked->word, ~UNACKED_HAS_WAITER) & ~UNACKED_HAS_WAITER;
}
