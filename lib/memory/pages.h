/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PAGE_BITS 12
#define PAGE_BYTES (UINT64_C(1) << PAGE_BITS)

/* Pages from `first` up to `end`, by their addresses >> PAGE_BITS. */
struct pages {
	uint64_t first;
	uint64_t end;
};

static inline struct pages pages_of(uintptr_t addr, uint64_t length)
{
	return (struct pages){addr >> PAGE_BITS, length == 0
							 ? addr >> PAGE_BITS
							 : ((addr + length - 1) >> PAGE_BITS) + 1};
}

static inline bool pages_are_empty(struct pages pages)
{
	return pages.first >= pages.end;
}

static inline struct pages pages_in_both(struct pages a, struct pages b)
{
	return (struct pages){a.first > b.first ? a.first : b.first, a.end < b.end ? a.end : b.end};
}

/* The bits of `index`'s word in a bitmap, from `index` up to `end`. */
static inline uint64_t word_mask(uint64_t index, uint64_t end)
{
	uint64_t room = 64 - index % 64;
	uint64_t count = end - index < room ? end - index : room;

	return UINT64_MAX >> (64 - count) << index % 64;
}

#define FOR_EACH_WORD(index, first, end)                                                           \
	for (uint64_t index = (first); (index) < (end); (index) += 64 - (index) % 64)
