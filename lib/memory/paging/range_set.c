/* SPDX-License-Identifier: BSD-3-Clause */
/* Searches and changes a struct range_set. */
#include "memory/paging/range_set.h"

#include <string.h>

static size_t first_ending_after(const struct range_set *set, uint64_t page)
{
	size_t low = 0;

	for (size_t high = set->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (set->ranges[middle].end > page)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

uint64_t range_set_end_of(const struct range_set *set, uint64_t page)
{
	size_t at = first_ending_after(set, page);

	if (at == set->count || set->ranges[at].first > page)
		return 0;
	return set->ranges[at].end;
}

static void move_tail(struct range_set *set, size_t from, size_t to)
{
	memmove(&set->ranges[to], &set->ranges[from], (set->count - from) * sizeof(*set->ranges));
	set->count += to - from;
}

void range_set_remove(struct range_set *set, struct pages pages)
{
	size_t first = first_ending_after(set, pages.first);
	size_t end = first;

	while (end < set->count && set->ranges[end].first < pages.end)
		end++;
	if (end != first)
		move_tail(set, end, first);
}

void range_set_add(struct range_set *set, struct pages pages)
{
	size_t at;

	range_set_remove(set, pages);
	at = first_ending_after(set, pages.first);
	move_tail(set, at, at + 1);
	set->ranges[at] = pages;
}

struct pages *range_set_grow(struct range_set *set, struct pages *ranges, size_t room)
{
	struct pages *old = set->ranges;

	if (room <= set->room)
		return ranges;
	if (set->count != 0)
		memcpy(ranges, old, set->count * sizeof(*ranges));
	set->ranges = ranges;
	set->room = room;
	return old;
}
