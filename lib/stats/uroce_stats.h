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
	UROCE_STAT_OPTIONAL = 1 << 1, /* off until it is switched on */
};

#define UROCE_STATS_ALL_ENGINES (-1)

/* A group calls its provider from one thread at a time. */
struct uroce_stats_provider {
	const char *name;
	const struct uroce_stat_desc *descs;
	unsigned int count;
	/* Fills one value per descriptor, for one engine's share or for all engines. */
	int (*read)(const struct uroce_stats_provider *provider, int engine, uint64_t *values);
	/* Starts or stops counting for an optional descriptor. NULL if it has none. */
	int (*modify)(const struct uroce_stats_provider *provider, unsigned int index, bool on);
	void *context;
};

struct uroce_stats_group;

const struct uroce_stats_provider *uroce_stats_provider(const struct uroce_stats_group *group);
/* The index of a descriptor, or -ENOENT. */
int uroce_stats_find(const struct uroce_stats_group *group, const char *name);
/*
 * Fills one value per descriptor; show only those that are enabled. The sum of all engines comes
 * from the group's snapshot while that lives. One engine's share is always fresh.
 */
int uroce_stats_read(struct uroce_stats_group *group, int engine, uint64_t *values);

/* True for every counter that is not optional. */
bool uroce_stats_is_enabled(const struct uroce_stats_group *group, unsigned int index);
/* Switches all of them or none. -EINVAL if one is not optional. */
int uroce_stats_switch(struct uroce_stats_group *group, const unsigned int *indices,
		       unsigned int count, bool on);

#define UROCE_STATS_DEFAULT_LIFESPAN_MS 10
#define UROCE_STATS_MAX_LIFESPAN_MS 10000

struct uroce_stats_cache {
	unsigned int lifespan_ms; /* 0: always fresh */
	uint64_t refreshes;	  /* reads that called the provider */
	uint64_t hits;		  /* and those that did not */
};

struct uroce_stats_cache uroce_stats_cache(struct uroce_stats_group *group);
int uroce_stats_set_lifespan(struct uroce_stats_group *group, unsigned int ms);
