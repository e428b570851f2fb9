/* SPDX-License-Identifier: BSD-3-Clause */
#include <stdlib.h>

#include "instances.h"
#include "support.h"

/* A listing costs the instance in proportion to its length, so it serves that much longer. */
#define LIFESPAN_PER_ITEM (2 * NS_PER_MS)

void choice_renew(struct choice *choice, size_t room, size_t listed, uint64_t time)
{
	choice_free(choice);
	choice->numbers = must(calloc(room + 1, sizeof(*choice->numbers)));
	choice->expires = time + listed * LIFESPAN_PER_ITEM;
}

static int ascending(const void *left, const void *right)
{
	return ASCENDING(*(const uint32_t *)left, *(const uint32_t *)right);
}

json_t *choice_read(struct choice *choice, struct link *link, const char *path)
{
	json_t *items = json_object();
	json_t *page = NULL;
	uint64_t next = 0;

	if (choice->count > 0)
		qsort(choice->numbers, choice->count, sizeof(*choice->numbers), ascending);
	for (size_t i = 0; i < choice->count; i++) {
		uint32_t number = choice->numbers[i];

		if (number >= next) {
			json_decref(page);
			next = number;
			page = link_page(link, path, &next);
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

void choice_free(struct choice *choice)
{
	free(choice->numbers);
	*choice = (struct choice){0};
}
