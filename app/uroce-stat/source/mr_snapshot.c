/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>
#include <sys/param.h>

#include "instances.h"
#include "support.h"

static int by_number(const void *left, const void *right)
{
	const struct region *a = left;
	const struct region *b = right;

	return ASCENDING(a->number, b->number);
}

static int by_activity(const void *left, const void *right)
{
	const struct region *a = left;
	const struct region *b = right;

	if (a->recent != b->recent)
		return ASCENDING(b->recent, a->recent);
	return a->total != b->total ? ASCENDING(b->total, a->total) : by_number(a, b);
}

static uint64_t pages_since(const struct regions *earlier, const struct region *region)
{
	const struct region *before;

	if (earlier->count == 0)
		return region->total;
	before = bsearch(region, earlier->on_demand, earlier->count, sizeof(*region), by_number);
	/* Counters never fall, so a lower total is a new region's with the same number. */
	return before != NULL && before->total <= region->total ? region->total - before->total
								: region->total;
}

static void add_page(struct regions *regions, json_t *page, const struct regions *earlier)
{
	const char *number;
	json_t *item;

	regions->listed += json_object_size(page);
	regions->on_demand =
		must(reallocarray(regions->on_demand, regions->listed + 1, sizeof(struct region)));
	json_object_foreach (page, number, item) {
		struct region region = {
			.number = strtoul(number, NULL, 10),
			.total = control_get_number(item, "page_faults") +
				 control_get_number(item, "page_invalidations"),
		};

		region.recent = pages_since(earlier, &region);
		if (control_get_number(item, "odp") != 0)
			regions->on_demand[regions->count++] = region;
	}
}

static void choose(struct choice *choice, struct regions *regions, size_t most)
{
	size_t count = MIN(most, regions->count);
	struct region *all = regions->on_demand;

	choice_renew(choice, count, regions->listed, regions->time);
	qsort(all, regions->count, sizeof(*all), by_activity);
	for (size_t i = 0; i < count; i++)
		choice->numbers[choice->count++] = all[i].number;
	qsort(all, regions->count, sizeof(*all), by_number);
}

/* A page at a time, because the whole list can take hundreds of megabytes. */
void regions_choose(struct link *link, size_t most)
{
	struct regions regions = {.time = host_monotonic_ns()};
	uint64_t from = 0;
	json_t *page;

	do {
		page = link_page(link, REGION_LIST, &from);
		add_page(&regions, page, &link->regions);
		json_decref(page);
	} while (page != NULL && from != LIST_END);
	choose(&link->chosen_regions, &regions, most);
	if (page == NULL) {
		regions_free(&regions);
		choice_free(&link->chosen_regions);
	}
	regions_free(&link->regions);
	link->regions = regions;
}

void regions_free(struct regions *regions)
{
	free(regions->on_demand);
	*regions = (struct regions){0};
}
