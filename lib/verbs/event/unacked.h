/* SPDX-License-Identifier: BSD-3-Clause */
/* Events that the program has read, and must acknowledge before their object can go. */
#pragma once

#include <limits.h>
#include <linux/futex.h>
#include <stdatomic.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <rte_common.h>

#define ACKS_AWAITED (UINT32_C(1) << 31)

struct acks {
	_Atomic uint32_t owed; /* and ACKS_AWAITED, while a thread waits */
};

static inline void acks_owe(struct acks *acks)
{
	acks->owed++;
}

/* The object may be freed as soon as the count falls. A futex does not mind that. */
static inline void acks_settle(struct acks *acks, uint32_t count)
{
	uint32_t old = acks->owed;

	/* Some programs acknowledge more than they got. */
	while (!atomic_compare_exchange_weak(&acks->owed, &old,
					     old - RTE_MIN(count, old & ~ACKS_AWAITED)))
		;
	if (old & ACKS_AWAITED)
		syscall(SYS_futex, &acks->owed, FUTEX_WAKE_PRIVATE, INT_MAX);
}

static inline void acks_await(struct acks *acks)
{
	uint32_t seen;

	while ((seen = atomic_fetch_or(&acks->owed, ACKS_AWAITED) | ACKS_AWAITED) != ACKS_AWAITED)
		syscall(SYS_futex, &acks->owed, FUTEX_WAIT_PRIVATE, seen, NULL);
	acks->owed &= ~ACKS_AWAITED;
}
