/* SPDX-License-Identifier: BSD-3-Clause */
/* Takes snapshots of a link's on-demand MRs, and picks the most active. */
#include <stdlib.h>
#include <sys/param.h>

#include "instances.h"
#include "support.h"

static int by_number(const void *left, const void *right)
{
	const struct mr_activity *a = left;
	const struct mr_activity *b = right;

	return COMPARE(a->number, b->number);
}

static int by_activity(const void *left, const void *right)
{
	const struct mr_activity *a = left;
	const struct mr_activity *b = right;

	if (a->recent != b->recent)
		return COMPARE(b->recent, a->recent);
	return a->total != b->total ? COMPARE(b->total, a->total) : by_number(a, b);
}

static uint64_t pages_since(const struct mr_snapshot *earlier, const struct mr_activity *mr)
{
	const struct mr_activity *before;

	if (earlier->count == 0)
		return mr->total;
	before = bsearch(mr, earlier->on_demand, earlier->count, sizeof(*mr), by_number);
	/* Counters never fall, so a lower total belongs to a new MR with the same number. */
	if (before == NULL || before->total > mr->total)
		return mr->total;
	return mr->total - before->total;
}

static void add_page(struct mr_snapshot *snapshot, json_t *page, const struct mr_snapshot *earlier)
{
	const char *number;
	json_t *item;

	snapshot->listed += json_object_size(page);
	snapshot->on_demand = check_alloc(reallocarray(snapshot->on_demand, snapshot->listed + 1,
						       sizeof(struct mr_activity)));
	json_object_foreach (page, number, item) {
		struct mr_activity mr = {
			.number = strtoul(number, NULL, 10),
			.total = control_get_number(item, "page_faults") +
				 control_get_number(item, "page_invalidations"),
		};

		mr.recent = pages_since(earlier, &mr);
		if (control_get_number(item, "odp") != 0)
			snapshot->on_demand[snapshot->count++] = mr;
	}
}

static void pick_most_active(struct top_n *top, struct mr_snapshot *snapshot, size_t most)
{
	size_t count = MIN(most, snapshot->count);
	struct mr_activity *all = snapshot->on_demand;

	top_n_reset(top, count, snapshot->listed, snapshot->time);
	qsort(all, snapshot->count, sizeof(*all), by_activity);
	for (size_t i = 0; i < count; i++)
		top->numbers[top->count++] = all[i].number;
	qsort(all, snapshot->count, sizeof(*all), by_number);
}

/* The list is read a page at a time, because all of it can take hundreds of megabytes. */
void mr_snapshot_pick_top(struct link *link, size_t most)
{
	struct mr_snapshot snapshot = {.time = host_monotonic_ns()};
	uint64_t from = 0;
	json_t *page;

	do {
		page = link_page(link, MR_LIST, &from);
		add_page(&snapshot, page, &link->mr_snapshot);
		json_decref(page);
	} while (page != NULL && from != LIST_END);
	pick_most_active(&link->top_mrs, &snapshot, most);
	if (page == NULL) {
		mr_snapshot_free(&snapshot);
		top_n_free(&link->top_mrs);
	}
	mr_snapshot_free(&link->mr_snapshot);
	link->mr_snapshot = snapshot;
}

void mr_snapshot_free(struct mr_snapshot *snapshot)
{
	free(snapshot->on_demand);
	*snapshot = (struct mr_snapshot){0};
}
