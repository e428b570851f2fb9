/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stdatomic.h>

#include "uroce_base.h"
#include "uroce_stats.h"

/* Copies the provider and the clock. NULL when out of memory. */
struct uroce_stats_group *stats_group_create(const struct uroce_stats_provider *provider,
					     const struct uroce_clock *clock);
void stats_group_destroy(struct uroce_stats_group *group);

/* What all readers of a group have in common, though each has its own snapshot. Starts as zeros. */
struct stats_settings {
	_Atomic int32_t lifespan_ms; /* above the default */
	_Atomic uint32_t changes;    /* each discards the snapshots */
	_Atomic uint64_t refreshes;
	_Atomic uint64_t hits;
};

/*
 * Before its first use: makes the group keep its state where others see it. `switches` has a bit
 * for each `priv`, which is set while that optional counter is on. The provider needs no `modify`
 * then.
 */
void stats_group_share(struct uroce_stats_group *group, struct stats_settings *settings,
		       _Atomic uint64_t *enabled);
