/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Groups of counters. A provider describes a group's counters in a table, and reads them all in one
 * call. uroce_device_group gives a device's groups, which last until the device is closed.
 *
 * Every function is safe from any thread, and none waits for an engine.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct uroce_stat_desc {
	const char *name;
	uint32_t flags; /* UROCE_STAT_ */
	uint32_t priv;	/* the provider's own index; two names may have the same */
	const char *unit;
	const char *help; /* at most 127 bytes, which is all that telemetry carries */
};

enum {
	UROCE_STAT_GAUGE = 1 << 0,    /* the value can fall */
	UROCE_STAT_OPTIONAL = 1 << 1, /* off until uroce_stats_switch turns it on */
};

#define UROCE_STATS_ALL_ENGINES (-1)

/*
 * A group calls its provider on a reader's thread, one call at a time. Both callbacks return 0, or
 * a negative errno for the reader. `name`, `descs` and `context` must last as long as the group.
 */
struct uroce_stats_provider {
	const char *name;
	const struct uroce_stat_desc *descs;
	unsigned int count;
	/* Fills `count` values: one engine's part, or the totals for UROCE_STATS_ALL_ENGINES. */
	int (*read)(const struct uroce_stats_provider *provider, int engine, uint64_t *values);
	/* Starts or stops counting for the optional descriptor at `index`. May be NULL. */
	int (*modify)(const struct uroce_stats_provider *provider, unsigned int index, bool on);
	void *context;
};

struct uroce_stats_group;

/* The group's own copy of its provider, which has the group's name and descriptors. */
const struct uroce_stats_provider *uroce_stats_provider(const struct uroce_stats_group *group);

/*
 * The index of the descriptor called `name`, in any case, or -ENOENT. Indices may differ between
 * releases.
 */
int uroce_stats_find(const struct uroce_stats_group *group, const char *name);

/*
 * Fills one value for each of the provider's `count` descriptors. Show only the enabled ones.
 * The totals for UROCE_STATS_ALL_ENGINES come from the group's snapshot during its lifespan. One
 * engine's part is always fresh.
 *
 * Returns 0 or the provider's error. The device's own groups return -EINVAL for an engine that does
 * not exist, and -ENOTSUP in a build without counters.
 */
int uroce_stats_read(struct uroce_stats_group *group, int engine, uint64_t *values);

/* Whether the counter at `index` counts. True for every counter that is not optional. */
bool uroce_stats_is_enabled(const struct uroce_stats_group *group, unsigned int index);

/*
 * Turns the optional counters at `indices` on or off, and discards the snapshot. Each engine obeys
 * from its next step on. After an error, no counter has changed.
 *
 * Returns 0, -EINVAL if an index is not that of an optional counter, or the provider's error.
 */
int uroce_stats_switch(struct uroce_stats_group *group, const unsigned int *indices,
		       unsigned int count, bool on);

#define UROCE_STATS_DEFAULT_LIFESPAN_MS 10
#define UROCE_STATS_MAX_LIFESPAN_MS 10000

struct uroce_stats_cache {
	unsigned int lifespan_ms; /* 0: every read is fresh */
	uint64_t refreshes;	  /* reads of the totals that called the provider */
	uint64_t hits;		  /* reads that the snapshot served */
};

/* The lifespan of the group's snapshot, and how often a snapshot has served. */
struct uroce_stats_cache uroce_stats_cache(struct uroce_stats_group *group);

/*
 * Sets how long a snapshot serves, and discards the present one.
 * Returns 0, or -EINVAL above UROCE_STATS_MAX_LIFESPAN_MS.
 */
int uroce_stats_set_lifespan(struct uroce_stats_group *group, unsigned int ms);

#ifdef __cplusplus
}
#endif
