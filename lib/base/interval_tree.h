/* SPDX-License-Identifier: BSD-3-Clause */
/* A tree that finds the intervals which overlap a range. The tree neither allocates nor locks. */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

/* An interval runs from `first` up to `end`, and is not empty. Embed it in its owner's struct. */
struct interval {
	uint64_t first;
	uint64_t end;
	uint64_t subtree_end; /* the greatest `end` in its subtree */
	RB_ENTRY(interval) link;
};

/* A zeroed struct interval_tree is empty. */
RB_HEAD(interval_tree, interval);

void interval_insert(struct interval_tree *tree, struct interval *interval);
void interval_remove(struct interval_tree *tree, struct interval *interval);
/*
 * Whether any interval overlaps `first` up to `end`. This may run during a change of the tree, if
 * no interval's memory is ever freed. The search then still ends, but its answer may be wrong.
 */
bool interval_overlaps_any(const struct interval_tree *tree, uint64_t first, uint64_t end);
/* These two iterate in order over the intervals that overlap `first` up to `end`, until NULL. */
struct interval *interval_first(const struct interval_tree *tree, uint64_t first, uint64_t end);
struct interval *interval_next(struct interval *interval, uint64_t first, uint64_t end);
