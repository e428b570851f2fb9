/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The name table of a statistics store. It has each counter name that any build has used there,
 * once. Names are only ever appended, so a name's id, which is its position, never changes.
 */
#pragma once

#include "stats/arena.h"
#include "stats/schema.h"

#define STATS_NAME_ID_BITS 14

struct stats_name {
	char text[STATS_NAME_SIZE];
	_Atomic uint8_t enabled; /* the setting of an optional counter, for all builds */
};

/* Where a name lies in the table. All zeros for a slot that has no name. */
struct stats_name_ref {
	struct stats_name *name;
	uint16_t id; /* from 1 on */
};

/*
 * Finds the name of each of the schema's slots in the table that begins at `table`, and appends
 * those that are missing. `refs` starts as zeros. `enabled` is NULL, or has a bit for each slot
 * whose name is to be appended as enabled.
 *
 * Any number of processes may call this at once, and each may die at any instruction. If the table
 * is full, which takes some 250 builds that each bring a new name, the rest of `refs` stays zero.
 */
int stats_names_resolve(const struct arena *arena, _Atomic arena_ref *table,
			const struct stats_schema *schema, const uint64_t *enabled,
			struct stats_name_ref *refs);
