/* SPDX-License-Identifier: BSD-3-Clause */
/* Cuts a list into pages that telemetry can carry. */
#include <inttypes.h>
#include <string.h>

#include <rte_telemetry.h>

#include "control.h"

/* Both limits leave room for the keys "items" and "next". */
#define PAGE_BYTES (CONTROL_MAX_REPLY - 64)
#define PAGE_KEYS (RTE_TEL_MAX_DICT_ENTRIES - 1)

bool control_page_add(struct control_page *page, uint64_t position, const char *name, json_t *item)
{
	char number[CONTROL_NUMBER_LENGTH];

	if (name == NULL) {
		snprintf(number, sizeof(number), "%" PRIu64, position);
		name = number;
	}
	page->bytes += control_write_member(NULL, name, item) + strlen(",");
	/* A page takes its first item however large, so that a reader always gets further. */
	if (page->items == NULL) {
		page->items = json_object();
	} else if (page->bytes > PAGE_BYTES || json_object_size(page->items) == PAGE_KEYS) {
		json_decref(item);
		page->full = true;
		page->next = position;
		return false;
	}
	control_set(page->items, name, item);
	return true;
}

static json_t *page_items(struct control_page *page)
{
	return page->items != NULL ? page->items : json_object();
}

static json_t *add_next(const struct control_page *page, json_t *reply)
{
	if (page->full)
		control_set_number(reply, "next", page->next);
	return reply;
}

json_t *control_page_list(struct control_page *page)
{
	return add_next(page, json_pack("{so}", "items", page_items(page)));
}

json_t *control_page_flat(struct control_page *page)
{
	return add_next(page, page_items(page));
}
