/* SPDX-License-Identifier: BSD-3-Clause */
/* Picks an instance's top flows, and reads them. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "instances.h"
#include "support.h"

#define FLOW_LIST "/rdma/flow/list"

const char *const flow_state_names[FLOW_STATES] = {"connecting", "ready", "running", "done",
						   "failed"};

enum rank {
	RANK_ACTIVE,
	RANK_FAILED,
	RANK_OTHER
};

struct candidate {
	uint32_t id;
	enum rank rank;
};

struct listing {
	struct candidate *candidates;
	size_t count;
	json_t *last_page;
	unsigned int pages;
};

static int by_rank(const void *left, const void *right)
{
	const struct candidate *a = left;
	const struct candidate *b = right;

	return a->rank != b->rank ? COMPARE(a->rank, b->rank) : COMPARE(b->id, a->id);
}

static enum rank rank_of(const json_t *item)
{
	if (control_get_number(item, "active") != 0)
		return RANK_ACTIVE;
	return strcmp(text_of(item, "state"), "failed") == 0 ? RANK_FAILED : RANK_OTHER;
}

static void add_page(struct listing *listing, struct top_flows *flows, json_t *page)
{
	const char *id;
	json_t *item;

	listing->candidates = check_alloc(reallocarray(listing->candidates,
						       listing->count + json_object_size(page) + 1,
						       sizeof(struct candidate)));
	json_object_foreach (page, id, item) {
		listing->candidates[listing->count++] =
			(struct candidate){strtoul(id, NULL, 10), rank_of(item)};
		for (size_t state = 0; state < FLOW_STATES; state++)
			if (strcmp(text_of(item, "state"), flow_state_names[state]) == 0)
				flows->in_state[state]++;
	}
	json_decref(listing->last_page);
	listing->last_page = page;
	listing->pages++;
}

static json_t *pick_and_read(struct instance *instance, size_t most)
{
	struct top_flows *flows = &instance->flows;
	uint64_t time = host_monotonic_ns();
	struct listing listing = {0};
	json_t *items = NULL;
	uint64_t from = 0;

	top_n_free(&flows->top);
	memset(flows->in_state, 0, sizeof(flows->in_state));
	do
		add_page(&listing, flows, instance_page(instance, FLOW_LIST, &from));
	while (listing.last_page != NULL && from != LIST_END);
	if (listing.last_page != NULL) {
		size_t count = MIN(most, listing.count);

		qsort(listing.candidates, listing.count, sizeof(struct candidate), by_rank);
		top_n_reset(&flows->top, count, listing.count, time);
		for (size_t i = 0; i < count; i++)
			flows->top.numbers[flows->top.count++] = listing.candidates[i].id;
		/* The usual few flows need no second request. */
		items = listing.pages == 1 && count == listing.count
				? json_incref(listing.last_page)
				: top_n_read(&flows->top, instance, FLOW_LIST);
	}
	json_decref(listing.last_page);
	free(listing.candidates);
	return items;
}

json_t *top_flows_read(struct instance *instance, size_t most)
{
	struct top_n *top = &instance->flows.top;
	json_t *items;

	if (host_monotonic_ns() < top->expires) {
		items = top_n_read(top, instance, FLOW_LIST);
		if (items == NULL || json_object_size(items) == top->count)
			return items;
		json_decref(items);
	}
	items = pick_and_read(instance, most);
	/* Only the application has flows, so it is no failure that others lack the command. */
	if (items == NULL && instance->result == -ENOSYS)
		instance->failures--;
	return items;
}
