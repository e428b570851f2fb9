/* SPDX-License-Identifier: BSD-3-Clause */
/* Ranges of pages that do not overlap, in order. Its owner gives it room, so it never allocates. */
#pragma once

#include "memory/paging/page_map.h"

struct range_set {
	struct pages *ranges;
	size_t count;
	size_t room;
};

/* The end of the range that holds `page`, or 0. */
uint64_t range_set_end_of(const struct range_set *set, uint64_t page);
/* Takes out, whole, each range that `pages` touches. */
void range_set_remove(struct range_set *set, struct pages pages);
/* In place of those that it touches. There must be room for one more. */
void range_set_add(struct range_set *set, struct pages pages);
/* Moves to `ranges`, if that has more room. Returns the array that is now unused. */
struct pages *range_set_move(struct range_set *set, struct pages *ranges, size_t room);
