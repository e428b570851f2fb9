/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counter sets. A set is the sum of its *shards*: one record in each bank that has had a member of
 * the set. A member counts in its writer's shard, as well as in the port's slab.
 */
#pragma once

#include "stats/stats_store.h"

/* How many of the sets that have lost their last member can still be read. */
#define STATS_KEPT_SETS 1024

/* What the members of an automatic set have in common. All zeros for a manual set. */
struct stats_set_rule {
	uint8_t mode;	    /* the caller's own value, other than 0 */
	uint8_t kind;	    /* below STATS_STORE_SET_KINDS; tells the rules of one mode apart */
	uint8_t by_process; /* not a bool, since a shared file may hold any byte */
};

/* The attributes of a shard, or those of a whole set. */
struct stats_set_info {
	struct stats_set_rule rule;
	uint32_t members;    /* for a whole set, only those in living processes */
	uint32_t emptied_at; /* the store's `sets_emptied` when the last member left, or 0 */
	uint32_t pid;	     /* if the rule is by process */
	char program[16];    /* the name of that process, in a shared store */
};

/* Only the thread that owns `writer` may call these. */

/*
 * Adds a member to the manual set `number`, or to a new set if `number` is 0.
 * -ENOENT: no such set. -EPERM: the set is automatic. -EOVERFLOW: no number is left.
 */
int stats_set_join(const struct stats_store *store, unsigned int writer, uint32_t number,
		   struct record **shard);
/* Adds a member to the automatic set with `rule`, and makes that set if none is listed. */
int stats_set_join_by_rule(const struct stats_store *store, unsigned int writer,
			   struct stats_set_rule rule, struct record **shard);
/*
 * Gives the writer's shard of a set, in which it counts for another writer's member. The shard is
 * valid until the writer's next call here. It is NULL if the set has expired.
 */
int stats_set_find_shard(const struct stats_store *store, unsigned int writer, uint32_t number,
			 struct record **shard);
void stats_set_leave(const struct stats_store *store, unsigned int writer, struct record *shard);
struct stats_set_rule stats_set_rule_of(const struct record *shard);
/* Removes the members that the writer's earlier processes left behind. */
void stats_sets_take_over(const struct stats_store *store, unsigned int writer);

/* These are safe from any thread. */

/*
 * The number of the first listed set from `from` on, or 0. A set is listed while it has members.
 * In a shared store, a set by process is listed for as long as it can be read.
 */
uint32_t stats_sets_next(const struct stats_store *store, uint64_t from,
			 struct stats_set_info *info);
/* Fills one value for each of a shard's slots. -ENOENT: no such set. */
int stats_set_read(const struct stats_store *store, uint32_t number, uint64_t *values);
