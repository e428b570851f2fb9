/* SPDX-License-Identifier: BSD-3-Clause */
/* Intervals that may overlap, found by what they overlap. It neither allocates nor locks. */
#pragma once

#include <bsd/sys/tree.h>
#include <stdbool.h>
#include <stdint.h>

/* To be embedded. It runs from `first` up to `end`, and is not empty. */
struct interval {
	uint64_t first;
	uint64_t end;
	uint64_t subtree_end; /* the greatest `end` in its subtree */
	RB_ENTRY(interval) link;
};

/* Zeros are an empty tree. */
RB_HEAD(interval_tree, interval);

void interval_insert(struct interval_tree *tree, struct interval *interval);
void interval_remove(struct interval_tree *tree, struct interval *interval);
/*
 * Whether any overlaps. It may run during a change, if no interval's memory is ever freed. It then
 * still ends, but may be wrong.
 */
bool interval_overlaps_any(const struct interval_tree *tree, uint64_t first, uint64_t end);
/* The lowest interval that overlaps `first` up to `end`, and the one after that; or NULL. */
struct interval *interval_first(const struct interval_tree *tree, uint64_t first, uint64_t end);
struct interval *interval_next(struct interval *interval, uint64_t first, uint64_t end);
