/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A schema says which counter a build keeps in which slot. A counter is known by its name alone,
 * so builds with different schemas can share a statistics file.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define STATS_MAX_SLOTS 384
#define STATS_NAME_SIZE 63 /* with the terminating NUL */

/* A counter's part in the rule that every frame is counted once when sent and once at its end. */
enum stats_frame_role {
	FRAME_SOURCE = 1, /* frames that were put on the link */
	FRAME_SINK = 2,	  /* frames that were received, dropped or lost */
};

struct stats_counter {
	const char *name;   /* NULL for a slot that is not used */
	uint8_t frame_role; /* enum stats_frame_role, or 0 */
	bool is_gauge;	    /* a writer's value counts only while that writer lives */
};

/* The lists of records that each writer keeps. */
enum stats_list {
	LIST_OF_QPS,
	LIST_OF_REGIONS,
	LIST_OF_SHARDS, /* of counter sets; see set.h */
	STATS_LISTS,
};

struct stats_slot_range {
	uint16_t first;
	uint16_t count;
};

struct stats_schema {
	const struct stats_counter *counters; /* by slot */
	unsigned int slot_count;
	/* The slots whose counters each record of a list also keeps for itself. */
	struct stats_slot_range record_slots[STATS_LISTS];
	/* Slots without a name, which a second writer counts in, and readers add to the first. */
	struct stats_slot_range second_parts;
};
