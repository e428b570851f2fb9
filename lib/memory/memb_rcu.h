/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * RCU on membarrier, for the key table. This is our own scheme, and not DPDK's rte_rcu_qsbr.
 *
 * Each reader has a sequence number, which is odd within a read-side section. A writer changes a
 * pointer, and then waits for each reader that is in a section to leave it.
 *
 * A reader stores its sequence and then loads the pointer, while a writer stores the pointer and
 * then loads the sequences. One of them must see the other's store, which takes a full fence on
 * both sides. rte_rcu_qsbr_thread_online has that fence, but it would make each step wait for the
 * cache lines of the last frames sent. Here the writer's membarrier stands in for the readers'.
 * rte_rcu_qsbr would also bring EAL's constructors into every verbs program.
 */
#pragma once

#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>

#include <rte_common.h>

#include "base/barrier.h"

/* One thread at a time uses a reader. A zeroed reader is outside a section. */
struct memb_rcu_reader {
	_Alignas(RTE_CACHE_LINE_SIZE) _Atomic uint64_t sequence;
};

/* Call this once in a process, before memb_rcu_synchronize. Returns 0 or a negative errno. */
static inline int memb_rcu_init(void)
{
	return barrier_prepare();
}

/* Sections don't nest: the first memb_rcu_read_unlock ends the section. */
static inline void memb_rcu_read_lock(struct memb_rcu_reader *reader)
{
	/* Relaxed, because only this thread writes the sequence. */
	uint64_t sequence = atomic_load_explicit(&reader->sequence, memory_order_relaxed);

	/*
	 * Pairs with the acquire in memb_rcu_synchronize, which may miss the even value of the last
	 * unlock and see only this one.
	 */
	atomic_store_explicit(&reader->sequence, sequence | 1, memory_order_release);
	/* Pairs with barrier_heavy in memb_rcu_synchronize. */
	barrier_light();
}

static inline void memb_rcu_read_unlock(struct memb_rcu_reader *reader)
{
	uint64_t sequence = atomic_load_explicit(&reader->sequence, memory_order_relaxed);

	/* Pairs with the acquire in memb_rcu_synchronize, after which the writer frees. */
	atomic_store_explicit(&reader->sequence, (sequence | 1) + 1, memory_order_release);
}

/* Returns when each reader has left the section that it was in. The caller must not be in one. */
static inline void memb_rcu_synchronize(struct memb_rcu_reader *readers, unsigned int count)
{
	/*
	 * Pairs with barrier_light in memb_rcu_read_lock: either we see that reader's odd sequence,
	 * or the reader sees the caller's change.
	 */
	barrier_heavy();
	for (unsigned int i = 0; i < count; i++) {
		_Atomic uint64_t *sequence = &readers[i].sequence;
		/* Both acquires pair with the releases in the read lock and unlock above. */
		uint64_t seen = atomic_load_explicit(sequence, memory_order_acquire);

		if (seen % 2 == 0)
			continue;
		/* The reader may need this CPU. */
		while (atomic_load_explicit(sequence, memory_order_acquire) == seen)
			sched_yield();
	}
}
