/* SPDX-License-Identifier: BSD-3-Clause */
/* Makes the groups of counters that uroce_stats.h reads. */
#pragma once

#include "stats/stats_store.h"
#include "uroce_stats.h"

/* What all readers of a group have in common, though each has its own snapshot. Starts as zeros. */
struct stats_group_state {
	_Atomic int32_t extra_lifespan_ms; /* the lifespan less UROCE_STATS_DEFAULT_LIFESPAN_MS */
	_Atomic uint32_t changes;	   /* of settings; each discards every reader's snapshot */
	_Atomic uint64_t refreshes;
	_Atomic uint64_t hits;
};

/* Copies the provider and the clock. Returns NULL when out of memory. */
struct uroce_stats_group *stats_group_create(const struct uroce_stats_provider *provider,
					     const struct uroce_clock *clock);
void stats_group_destroy(struct uroce_stats_group *group);

/*
 * Makes a group that is not yet in use keep its state in `store`, where other processes see it.
 * Each optional descriptor's `priv` is then a slot of the store, and the provider needs no
 * `modify`.
 */
void stats_group_attach(struct uroce_stats_group *group, const struct stats_store *store,
			struct stats_group_state *state);
