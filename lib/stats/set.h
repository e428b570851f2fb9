/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Counter sets. A set is the sum of its shares: a record in each account that has had a member of
 * it. Members count in their share, beside the port's slab.
 */
#pragma once

#include "stats/stats_store.h"

/* Sets without members that can still be read. */
#define STATS_KEPT_SETS 1024

/* What the members of an automatic set have in common. All zeros for a manual one. */
struct stats_set_rule {
	uint8_t mode;	    /* the user's own, and not 0 */
	uint8_t kind;	    /* below STATS_STORE_SET_KINDS, and the same only for the same rule */
	uint8_t by_process; /* not a bool, since a shared file may hold any byte */
};

/* A share's facts. In a whole set, `members` is of all that live. */
struct stats_set_info {
	struct stats_set_rule rule;
	uint32_t members;
	uint32_t emptied; /* `sets_emptied` when its last member left, or 0 */
	uint32_t pid;
	char program[16]; /* that ran as `pid`, in a shared ledger */
};

/* These are for the account's writer. */

/* Joins set `number`, or a new one for 0. -ENOENT: no such set. -EPERM: it is automatic. */
int stats_set_join(const struct stats_store *stats_store, unsigned int writer, uint32_t number,
		   struct record **share);
/* Joins the set of that rule, which is made if none is listed. */
int stats_set_join_like(const struct stats_store *stats_store, unsigned int writer,
			struct stats_set_rule rule, struct record **share);
void stats_set_leave(const struct stats_store *stats_store, unsigned int writer,
		     struct record *share);
struct stats_set_rule stats_set_rule_of(const struct record *share);
/* Takes out the members that the account's last writer left. */
void stats_sets_take_over(const struct stats_store *stats_store, unsigned int writer);

/* These are safe from any thread. */

/*
 * The number of the first listed set from `from` on, or 0. A set is listed while it has members;
 * in a shared ledger, a process's set for as long as it can be read.
 */
uint32_t stats_sets_next(const struct stats_store *stats_store, uint64_t from,
			 struct stats_set_info *info);
/* Fills one value per slot of a set. -ENOENT: no such set. */
int stats_set_read(const struct stats_store *stats_store, uint32_t number, uint64_t *values);
