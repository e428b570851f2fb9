/* SPDX-License-Identifier: BSD-3-Clause */
/* A few items of a long list. The choice may be old, but their values never are. */
#pragma once

#include <jansson.h>
#include <stdint.h>

struct link;

/* Start with all zeros. */
struct choice {
	uint32_t *numbers;
	size_t count;
	uint64_t expires;
};

/* Empties it, for up to `room` numbers out of the `listed` that the list had at that time. */
void choice_renew(struct choice *choice, size_t room, size_t listed, uint64_t time);
/* {NUMBER: ITEM} of those that still exist, from only the pages that have them. NULL on failure. */
json_t *choice_read(struct choice *choice, struct link *link, const char *path);
void choice_free(struct choice *choice);
