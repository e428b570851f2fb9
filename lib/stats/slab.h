/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters that each have one writer, in one slab for each writer. Readers sum the slabs. */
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

/* The one function that counts. The build option `counters` shows what its design is worth. */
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

struct stats_slabs {
	stats_slot *slots;
	unsigned int writers;
	unsigned int stride;
};

/* The zeroed, cache-aligned memory that stats_slabs_init needs. */
size_t stats_slabs_size(unsigned int writers, unsigned int slots);
void stats_slabs_init(struct stats_slabs *slabs, void *memory, unsigned int writers,
		      unsigned int slots);
stats_slot *stats_slab(const struct stats_slabs *slabs, unsigned int writer);
/* The first `count` slots of one writer, or their sums if `writer` is negative. */
void stats_slabs_read(const struct stats_slabs *slabs, int writer, uint64_t *values,
		      unsigned int count);

/* Which of a process's slabs its engine counts in. */
static inline unsigned int stats_writer_for(unsigned int engine)
{
#ifdef COUNTERS_ATOMIC
	engine = 0;
#endif
	return engine;
}
