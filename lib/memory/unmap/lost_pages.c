/* SPDX-License-Identifier: BSD-3-Clause */
/* A tracked range's bitmap of lost pages, which is made when the range first loses a part. */
#include "memory/unmap/tracker_private.h"

static uint64_t page_count(const struct tracked_range *range)
{
	return range->pages.end - range->pages.first;
}

/* The part of `pages` in the range, counted from the range's first page. */
static struct pages indices_of(const struct tracked_range *range, struct pages pages)
{
	struct pages part = pages_intersect(pages, range->pages);

	return (struct pages){part.first - range->pages.first, part.end - range->pages.first};
}

static long bitmap_size(const struct tracked_range *range)
{
	return (page_count(range) + 63) / 64 * sizeof(*range->lost);
}

/* Returns NULL if there is no memory. */
static uint64_t *make_bitmap(struct tracked_range *range)
{
	if (page_count(range) <= 64)
		return &range->lost_word;
	return tracker_map_zeros(bitmap_size(range));
}

void range_free_bitmap(struct tracked_range *range)
{
	if (range->lost != NULL && range->lost != &range->lost_word)
		raw_syscall(SYS_munmap, (long)range->lost, bitmap_size(range));
	range->lost = NULL;
}

bool range_has_page(const struct tracked_range *range, struct pages pages, bool is_lost)
{
	struct pages indices = indices_of(range, pages);

	/* Without a bitmap, either all pages are lost or none is. */
	if (range->lost == NULL)
		return (range->why != NULL) == is_lost;
	FOR_EACH_WORD (index, indices.first, indices.end) {
		uint64_t word = range->lost[index / 64];

		if ((is_lost ? word : ~word) & word_mask(index, indices.end))
			return true;
	}
	return false;
}

bool range_lose_pages(struct tracked_range *range, struct pages pages, const char *why)
{
	struct pages indices = indices_of(range, pages);
	bool is_all = indices.end - indices.first == page_count(range);

	if (!is_all && range->lost == NULL)
		range->lost = make_bitmap(range);
	/* Atomic only because tracker_has_lost_any reads `why` without the lock. */
	__atomic_store_n(&range->why, why, __ATOMIC_RELAXED);
	/* If there is no memory for a bitmap, the range loses all its pages. */
	if (is_all || range->lost == NULL)
		return false;
	FOR_EACH_WORD (index, indices.first, indices.end)
		range->lost[index / 64] |= word_mask(index, indices.end);
	return true;
}

bool tracker_has_lost_any(const struct tracked_range *range)
{
	return __atomic_load_n(&range->why, __ATOMIC_RELAXED) != NULL;
}
