/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * How a counter is counted and read. A slab is an array of slots, one for each counter. Each writer
 * has a slab of its own, and readers sum the slabs.
 */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef _Atomic uint64_t stats_slot;

static inline uint64_t stats_get(const stats_slot *slot)
{
	return atomic_load_explicit(slot, memory_order_relaxed);
}

/* Only one thread writes the slot, so a locked add would buy nothing. */
static inline void stats_add(stats_slot *slot, uint64_t amount)
{
	atomic_store_explicit(slot, stats_get(slot) + amount, memory_order_relaxed);
}

/*
 * The data path counts only through this function. The build option `counters` replaces its body,
 * so that the benchmark can compare slabs with one atomic counter, and with no counting.
 */
static inline void stats_count(stats_slot *slot, uint64_t amount)
{
#if defined(COUNTERS_ATOMIC)
	atomic_fetch_add_explicit(slot, amount, memory_order_relaxed);
#elif !defined(COUNTERS_NONE)
	stats_add(slot, amount);
#endif
}

#ifdef COUNTERS_NONE
#define STATS_COUNTING false
#else
#define STATS_COUNTING true
#endif

/* Which of a process's slabs an engine counts in. With -Dcounters=atomic all share the first. */
static inline unsigned int stats_slab_of_engine(unsigned int engine)
{
#ifdef COUNTERS_ATOMIC
	engine = 0;
#endif
	return engine;
}
