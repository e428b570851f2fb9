/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counter sets: slabs that their members count in, beside the port's. A member joins and leaves
 * on the thread that counts for it. Every function is safe from any thread.
 */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

#include "stats/slab.h"
#include "uroce_base.h"

#define STATS_MAX_SETS 65536
/* Sets without members that can still be read. */
#define STATS_KEPT_SETS 1024

struct stats_set_info {
	uint32_t number;
	uint32_t mode; /* 0: manual */
	uint64_t key;  /* what the members of an automatic set have in common */
	uint32_t members;
};

struct stats_set {
	struct stats_set_info info;
	struct stats_slabs slabs;
	TAILQ_ENTRY(stats_set) link; /* among the automatic sets with members, or the empty ones */
};

struct stats_sets {
	pthread_mutex_t lock;
	const struct uroce_allocator *allocator;
	unsigned int writers;
	unsigned int slots;
	struct stats_set **table; /* in order of number */
	unsigned int count;
	unsigned int empty_count;
	uint32_t last_number;
	TAILQ_HEAD(, stats_set) automatic;
	TAILQ_HEAD(, stats_set) empty;
};

/* `sets` starts as zeros, and stats_sets_fini follows even a failure. */
int stats_sets_init(struct stats_sets *sets, const struct uroce_allocator *allocator,
		    unsigned int writers, unsigned int slots);
void stats_sets_fini(struct stats_sets *sets);

/* Joins set `number`, or a new one for 0. -ENOENT: no such set. -EPERM: it is automatic. */
int stats_set_join(struct stats_sets *sets, uint32_t number, struct stats_set **set);
/* Joins the set of that mode and key, which is made if none has members. */
int stats_set_join_like(struct stats_sets *sets, uint32_t mode, uint64_t key,
			struct stats_set **set);
void stats_set_leave(struct stats_sets *sets, struct stats_set *set);

/* Up to `max` sets that have members, in order, from number `from` on. Returns how many. */
unsigned int stats_sets_list(struct stats_sets *sets, uint32_t from, struct stats_set_info *infos,
			     unsigned int max);
/* Fills one value per slot. -ENOENT: no such set. */
int stats_set_read(struct stats_sets *sets, uint32_t number, uint64_t *values);
