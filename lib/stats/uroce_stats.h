/* SPDX-License-Identifier: BSD-3-Clause */
/* Groups of counters, each described by one table. Every function is safe from any thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct uroce_stat_desc {
	const char *name;
	uint32_t flags;
	uint32_t priv; /* the provider's own index; two names may share one */
	const char *unit;
	const char *help; /* at most 127 bytes, which is all that telemetry carries */
};

enum {
	UROCE_STAT_GAUGE = 1 << 0,
};

#define UROCE_STATS_ALL_ENGINES (-1)

struct uroce_stats_provider {
	const char *name;
	const struct uroce_stat_desc *descs;
	unsigned int count;
	/* Fills one value per descriptor, for one engine's share or for all engines. */
	int (*read)(const struct uroce_stats_provider *provider, int engine, uint64_t *values);
	void *context;
};

struct uroce_stats_group;

const struct uroce_stats_provider *uroce_stats_provider(const struct uroce_stats_group *group);
/* The index of a descriptor, or -ENOENT. */
int uroce_stats_find(const struct uroce_stats_group *group, const char *name);
/* Fills one value per descriptor. */
int uroce_stats_read(struct uroce_stats_group *group, int engine, uint64_t *values);
