/* SPDX-License-Identifier: BSD-3-Clause */
/* A sorted array of disjoint page ranges. The caller supplies the array, so nothing allocates. */
#pragma once

#include <stddef.h>

#include "memory/pages.h"

struct range_set {
	struct pages *ranges;
	size_t count;
	size_t room;
};

/* Returns the end of the range that contains `page`, or 0. */
uint64_t range_set_end_of(const struct range_set *set, uint64_t page);
/* Removes, whole, each range that overlaps `pages`. */
void range_set_remove(struct range_set *set, struct pages pages);
/* Adds `pages`, and removes the ranges that overlap it. `count` must be below `room`. */
void range_set_add(struct range_set *set, struct pages pages);
/* Moves the set to `ranges`, if that has more room. Returns the array that is now unused. */
struct pages *range_set_grow(struct range_set *set, struct pages *ranges, size_t room);
