/* SPDX-License-Identifier: BSD-3-Clause */
/* Ranges of pages, and bitmaps with a bit for each page. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/page_size.h"

/* The pages from `first` up to `end`. A page's number is its address >> PAGE_BITS. */
struct pages {
	uint64_t first;
	uint64_t end;
};

/* Returns the pages that `length` bytes at `addr` touch. */
static inline struct pages pages_of(uintptr_t addr, uint64_t length)
{
	uint64_t first = addr >> PAGE_BITS;

	if (length == 0)
		return (struct pages){first, first};
	return (struct pages){first, ((addr + length - 1) >> PAGE_BITS) + 1};
}

static inline bool pages_are_empty(struct pages pages)
{
	return pages.first >= pages.end;
}

static inline struct pages pages_intersect(struct pages a, struct pages b)
{
	return (struct pages){
		.first = a.first > b.first ? a.first : b.first,
		.end = a.end < b.end ? a.end : b.end,
	};
}

/* Returns the bits from `index` up to `end` that lie in the same word of a bitmap as `index`. */
static inline uint64_t word_mask(uint64_t index, uint64_t end)
{
	uint64_t room = 64 - index % 64;
	uint64_t count = end - index < room ? end - index : room;

	return (UINT64_MAX >> (64 - count)) << (index % 64);
}

/* Sets `index` to the first bit, from `first` up to `end`, of each word of a bitmap in turn. */
#define FOR_EACH_WORD(index, first, end)                                                           \
	for (uint64_t index = (first); (index) < (end); (index) += 64 - (index) % 64)
