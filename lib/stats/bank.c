/* SPDX-License-Identifier: BSD-3-Clause */
/* Labels a new bank, and translates any bank's slots to those of this process. */
#include "stats/bank.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include <rte_common.h>

_Static_assert(sizeof(struct stats_bank) == ARENA_CHUNK_SIZE, "a bank is one chunk");
_Static_assert(offsetof(struct stats_bank, slab) % 64 == 0, "the slab begins a cache line");

static void fill_slot_map(struct stats_slot_map *map, const struct stats_name_ref *names)
{
	const struct stats_schema *schema = map->schema;

	map->labels.slot_count = schema->slot_count;
	memcpy(map->labels.record_slots, schema->record_slots, sizeof(schema->record_slots));
	for (unsigned int id = 0; id < map->id_count; id++)
		map->slot_of_id[id] = -1;
	for (unsigned int slot = 0; slot < schema->slot_count; slot++) {
		if (names[slot].id == 0)
			continue;
		map->names[slot] = names[slot];
		map->labels.of_slot[slot].name_id = names[slot].id;
		map->labels.of_slot[slot].frame_role = schema->counters[slot].frame_role;
		map->slot_of_id[names[slot].id] = (int16_t)slot;
	}
	for (unsigned int i = 0; i < schema->second_parts.count; i++)
		map->labels.of_slot[schema->second_parts.first + i] = map->labels.of_slot[i];
}

int stats_slot_map_create(const struct arena *arena, _Atomic arena_ref *name_table,
			  const struct stats_schema *schema, const uint64_t *enabled,
			  struct stats_slot_map **result)
{
	/* On the heap, since this may run on a program's thread, whose stack may be small. */
	struct stats_name_ref *names = calloc(STATS_MAX_SLOTS, sizeof(*names));
	struct stats_slot_map *map;
	unsigned int id_count = 0;
	int error;

	if (names == NULL)
		return -ENOMEM;
	error = stats_names_resolve(arena, name_table, schema, enabled, names);
	if (error != 0)
		goto out;
	for (unsigned int slot = 0; slot < schema->slot_count; slot++)
		id_count = RTE_MAX(id_count, names[slot].id + 1U);
	map = calloc(1, sizeof(*map) + id_count * sizeof(*map->slot_of_id));
	if (map == NULL) {
		error = -ENOMEM;
		goto out;
	}
	map->schema = schema;
	map->id_count = id_count;
	fill_slot_map(map, names);
	*result = map;
out:
	free(names);
	return error;
}

int stats_bank_create(const struct arena *arena, const struct stats_slot_map *map,
		      struct stats_bank **bank)
{
	void *chunk;
	int error = arena_grow(arena, &chunk);

	if (error != 0)
		return error;
	*bank = chunk;
	(*bank)->labels = map->labels;
	return 0;
}

bool stats_bank_has_schema(const struct stats_bank *bank, const struct stats_slot_map *map)
{
	return memcmp(&bank->labels, &map->labels, sizeof(map->labels)) == 0;
}

/* Another process may have left any numbers in a bank, so each range is cut to what can exist. */
static struct stats_slot_range clamp_range(struct stats_slot_range range)
{
	if (range.first >= STATS_MAX_SLOTS)
		return (struct stats_slot_range){0, 0};
	range.count = RTE_MIN(range.count, STATS_MAX_SLOTS - range.first);
	return range;
}

static unsigned int slot_count_of(const struct stats_bank *bank)
{
	return clamp_range((struct stats_slot_range){0, bank->labels.slot_count}).count;
}

/* The map's slot for the counter that `bank` keeps in `bank_slot`, or -1. */
static int translate_slot(const struct stats_bank *bank, const struct stats_slot_map *map,
			  unsigned int bank_slot)
{
	unsigned int id = bank->labels.of_slot[bank_slot].name_id;

	return id < map->id_count ? map->slot_of_id[id] : -1;
}

bool stats_bank_add_counters(const struct stats_bank *bank, const struct stats_slot_map *map,
			     uint64_t *values)
{
	unsigned int count = slot_count_of(bank);
	bool has_gauge = false;

	for (unsigned int i = 0; i < count; i++) {
		uint64_t value = stats_get(&bank->slab[i]);
		int slot = translate_slot(bank, map, i);

		if (value == 0 || slot < 0)
			continue;
		if (map->schema->counters[slot].is_gauge)
			has_gauge = true;
		else
			values[slot] += value;
	}
	return has_gauge;
}

void stats_bank_add_gauges(const struct stats_bank *bank, const struct stats_slot_map *map,
			   uint64_t *values)
{
	unsigned int count = slot_count_of(bank);

	for (unsigned int i = 0; i < count; i++) {
		int slot = translate_slot(bank, map, i);

		if (slot >= 0 && map->schema->counters[slot].is_gauge)
			values[slot] += stats_get(&bank->slab[i]);
	}
}

bool stats_bank_add_record(const struct stats_bank *bank, const struct stats_slot_map *map,
			   enum stats_list list, const struct record *record, uint32_t key,
			   void *attrs, uint64_t *values)
{
	struct stats_slot_range from = clamp_range(bank->labels.record_slots[list]);
	struct stats_slot_range to = map->schema->record_slots[list];
	uint64_t counters[from.count + 1]; /* an array may not be empty */

	if (!record_read(record, key, attrs, counters, from.count))
		return false;
	for (unsigned int i = 0; i < from.count; i++) {
		int slot = translate_slot(bank, map, from.first + i);

		if (slot >= to.first && slot < to.first + to.count)
			values[slot - to.first] += counters[i];
	}
	return true;
}

uint64_t stats_bank_frame_balance(const struct stats_bank *bank)
{
	unsigned int count = slot_count_of(bank);
	uint64_t balance = 0;

	for (unsigned int i = 0; i < count; i++) {
		if (bank->labels.of_slot[i].frame_role == FRAME_SOURCE)
			balance += stats_get(&bank->slab[i]);
		else if (bank->labels.of_slot[i].frame_role == FRAME_SINK)
			balance -= stats_get(&bank->slab[i]);
	}
	return balance;
}
