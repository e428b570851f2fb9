/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The numbers of the top N items of a long list. Picking them needs the whole list, so they are
 * cached. Their values are always read afresh.
 */
#pragma once

#include <jansson.h>
#include <stdint.h>

struct instance;

/* Start with all zeros. */
struct top_n {
	uint32_t *numbers;
	size_t count;
	uint64_t expires;
};

/* Empties `top`, with room for `room` numbers. At `time` the list had `listed` items. */
void top_n_reset(struct top_n *top, size_t room, size_t listed, uint64_t time);
/* Reads those items that still exist, as {NUMBER: ITEM}, from only their pages. NULL on failure. */
json_t *top_n_read(struct top_n *top, struct instance *instance, const char *request);
void top_n_free(struct top_n *top);
