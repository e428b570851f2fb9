/* SPDX-License-Identifier: BSD-3-Clause */
/* Reads the cached top N items of a list. */
#include <stdlib.h>

#include "instances.h"
#include "support.h"
#include "uroce_times.h"

void top_n_reset(struct top_n *top, size_t room, size_t listed, uint64_t time)
{
	top_n_free(top);
	top->numbers = check_alloc(calloc(room + 1, sizeof(*top->numbers)));
	top->expires = time + listed * EXPORT_CACHE_PER_ITEM_NS;
}

static int ascending(const void *left, const void *right)
{
	return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

json_t *top_n_read(struct top_n *top, struct instance *instance, const char *request)
{
	json_t *items = json_object();
	json_t *page = NULL;
	uint64_t next = 0;

	if (top->count > 0)
		qsort(top->numbers, top->count, sizeof(*top->numbers), ascending);
	for (size_t i = 0; i < top->count; i++) {
		uint32_t number = top->numbers[i];

		if (number >= next) {
			json_decref(page);
			next = number;
			page = instance_page(instance, request, &next);
		}
		if (page == NULL) {
			json_decref(items);
			return NULL;
		}
		if (item_of(page, number) != NULL)
			put_item(items, number, item_of(page, number));
	}
	json_decref(page);
	return items;
}

void top_n_free(struct top_n *top)
{
	free(top->numbers);
	*top = (struct top_n){0};
}
