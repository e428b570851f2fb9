/* SPDX-License-Identifier: BSD-3-Clause */
/* A histogram of latencies, exact to 2%. One thread adds, and any thread may read. */
#pragma once

#include "stats/slab.h"

#define HISTOGRAM_FINE_BITS 5
#define HISTOGRAM_RANGE_BITS 40
#define HISTOGRAM_BUCKETS ((HISTOGRAM_RANGE_BITS - HISTOGRAM_FINE_BITS + 1) << HISTOGRAM_FINE_BITS)

struct histogram {
	stats_slot largest;
	stats_slot buckets[HISTOGRAM_BUCKETS];
};

void histogram_add(struct histogram *histogram, uint64_t value, uint64_t times);
void histogram_merge(struct histogram *sum, const struct histogram *part);
/* Returns 0 for an empty histogram. */
uint64_t histogram_quantile(const struct histogram *histogram, unsigned int per_mille);
