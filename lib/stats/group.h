/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "uroce_base.h"
#include "uroce_stats.h"

/* Copies the provider and the clock. NULL when out of memory. */
struct uroce_stats_group *stats_group_create(const struct uroce_stats_provider *provider,
					     const struct uroce_clock *clock);
void stats_group_destroy(struct uroce_stats_group *group);
