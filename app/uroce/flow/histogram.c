/* SPDX-License-Identifier: BSD-3-Clause */
/* A log-linear histogram. */
#include "histogram.h"

#include <rte_common.h>

#define FINE (1U << HISTOGRAM_FINE_BITS)

/* Each power of two is cut into FINE equal buckets. */
static unsigned int bucket_of(uint64_t value)
{
	unsigned int shift;

	value = RTE_MIN(value, (UINT64_C(1) << HISTOGRAM_RANGE_BITS) - 1);
	shift = 63 - __builtin_clzll(value | FINE) - HISTOGRAM_FINE_BITS;
	return (uint64_t)shift * FINE + (value >> shift);
}

static uint64_t middle_of(unsigned int bucket)
{
	unsigned int shift = bucket < FINE ? 0 : bucket / FINE - 1;

	return ((uint64_t)(bucket - shift * FINE) << shift) + (UINT64_C(1) << shift) / 2;
}

static void raise_largest(struct histogram *histogram, uint64_t value)
{
	/* Relaxed, with no pair: there is one writer, and `largest` publishes nothing else. */
	if (value > stats_get(&histogram->largest))
		atomic_store_explicit(&histogram->largest, value, memory_order_relaxed);
}

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times)
{
	stats_add(&histogram->buckets[bucket_of(value)], times);
	raise_largest(histogram, value);
}

void histogram_merge(struct histogram *sum, const struct histogram *part)
{
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		stats_add(&sum->buckets[i], stats_get(&part->buckets[i]));
	raise_largest(sum, stats_get(&part->largest));
}

uint64_t histogram_quantile(const struct histogram *histogram, unsigned int per_mille)
{
	uint64_t total = 0;
	uint64_t below = 0;

	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++)
		total += stats_get(&histogram->buckets[i]);
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS && total != 0; i++) {
		below += stats_get(&histogram->buckets[i]);
		if (below * 1000 >= total * per_mille)
			return RTE_MIN(middle_of(i), stats_get(&histogram->largest));
	}
	return 0;
}
