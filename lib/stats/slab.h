/* SPDX-License-Identifier: BSD-3-Clause */
/* Counters that each have one writer, in one slab for each writer. Readers sum the slabs. */
#pragma once

#include <stdatomic.h>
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
