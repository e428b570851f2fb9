/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A bank holds one writer's counters in one schema: a slab, the lists of records, and a label for
 * each slot that names its counter. The writer counts at constant offsets, in its own build's
 * order. Readers go by the labels, so they can read any build's bank. Labels never change: a
 * process with another schema makes another bank, and leaves the counts in this one as they are.
 */
#pragma once

#include "stats/names.h"
#include "stats/records.h"

struct stats_label {
	uint16_t name_id : STATS_NAME_ID_BITS; /* 0: the slot has no name, and is never read */
	uint16_t frame_role : 2;	       /* enum stats_frame_role */
};

/* A schema as it is stored. Two banks have the same schema if these bytes are equal. */
struct stats_labels {
	uint16_t slot_count;
	struct stats_slot_range record_slots[STATS_LISTS];
	struct stats_label of_slot[STATS_MAX_SLOTS];
};

struct stats_bank {
	_Atomic arena_ref older; /* the same writer's previous bank, or 0 */
	struct records lists[STATS_LISTS];
	uint32_t next_set_to_review; /* for set.c */
	struct stats_labels labels;
	uint8_t padding[94]; /* puts the slab on a cache line */
	stats_slot slab[STATS_MAX_SLOTS];
};

/* A process's own schema, as resolved in one store's name table. */
struct stats_slot_map {
	const struct stats_schema *schema;
	struct stats_labels labels;		      /* for the banks that the process makes */
	struct stats_name_ref names[STATS_MAX_SLOTS]; /* by slot */
	unsigned int id_count;
	int16_t slot_of_id[]; /* -1 for a name that the schema lacks */
};

/* Takes the arguments of stats_names_resolve. The caller frees `*map`. `schema` must last. */
int stats_slot_map_create(const struct arena *arena, _Atomic arena_ref *name_table,
			  const struct stats_schema *schema, const uint64_t *enabled,
			  struct stats_slot_map **map);

/* Makes an empty bank for the map's schema, which no reader can reach yet. */
int stats_bank_create(const struct arena *arena, const struct stats_slot_map *map,
		      struct stats_bank **bank);
bool stats_bank_has_schema(const struct stats_bank *bank, const struct stats_slot_map *map);

/*
 * The next three add a bank's counts to `values`, which is in the order of the map's schema. They
 * skip a counter that the schema lacks, and leave alone a value that the bank lacks.
 */

/* Adds the slab. `values` has one entry for each slot. Returns whether a gauge is not 0. */
bool stats_bank_add_counters(const struct stats_bank *bank, const struct stats_slot_map *map,
			     uint64_t *values);
/* The same for the gauges, which stats_bank_add_counters leaves out. */
void stats_bank_add_gauges(const struct stats_bank *bank, const struct stats_slot_map *map,
			   uint64_t *values);
/*
 * Adds the counters of a record in one of the bank's lists, and copies its attributes. `values`
 * has one entry for each of that list's record_slots. Returns false, and adds nothing, if the
 * record no longer has `key`.
 */
bool stats_bank_add_record(const struct stats_bank *bank, const struct stats_slot_map *map,
			   enum stats_list list, const struct record *record, uint32_t key,
			   void *attrs, uint64_t *values);

/* The sum of the slab's FRAME_SOURCE counters less that of its FRAME_SINK counters. */
uint64_t stats_bank_frame_balance(const struct stats_bank *bank);
