/* SPDX-License-Identifier: BSD-3-Clause */
/* A region in the statistics store: its number, and its record with its paging counters. */
#include <errno.h>
#include <string.h>

#include "memory/paging/paging.h"
#include "stats/counters.h"

struct region_attrs {
	_Alignas(RECORD_ATTRS_SIZE) uint64_t length;
	uint32_t access;
	uint32_t pid;
};

_Static_assert(sizeof(struct region_attrs) == RECORD_ATTRS_SIZE,
	       "a region's attrs fill a record's");

static struct stats_writer *writer_of(const struct memory *memory)
{
	return &memory->stats_store->writers[memory->stats_store->first_own];
}

static struct records *list_of(const struct memory *memory)
{
	return &stats_store_bank(memory->stats_store, memory->stats_store->first_own)
			->lists[LIST_OF_REGIONS];
}

static struct region_attrs attrs_of(const struct uroce_mr *mr)
{
	return (struct region_attrs){mr->length, mr->access & ~UROCE_ACCESS_RELAXED_ORDERING,
				     writer_of(mr->pd->memory)->pid};
}

/* From here on, the region's paging counts in `record`, or with NULL only in the port's totals. */
static void attach_record(struct uroce_mr *mr, struct record *record)
{
	mr->record = record;
	if (mr->paging == NULL)
		return;
	uffd_monitor_lock();
	mr->paging->counters = record != NULL ? record->counters : NULL;
	uffd_monitor_unlock();
}

/* Numbers are used in rotation, so that one region's graph is not continued by another's. */
static uint32_t next_free_number(struct memory *memory)
{
	uint32_t number;

	do {
		number = memory->first_number + memory->next_number;
		memory->next_number = (memory->next_number + 1) % (MR_NUMBERS_PER_PROC_SLOT - 1);
	} while (records_find(&memory->stats_store->arena, list_of(memory), number) != NULL);
	return number;
}

int region_add_record(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	const struct arena *arena = &memory->stats_store->arena;
	struct region_attrs attrs = attrs_of(mr);
	struct record *record;

	if (records_prepare(arena, list_of(memory), PAGING_COUNTERS) != 0)
		return -ENOMEM;
	mr->number = next_free_number(memory);
	record = records_add(arena, list_of(memory), PAGING_COUNTERS, mr->number, &attrs);
	attach_record(mr, record);
	return 0;
}

void region_move_record(struct uroce_mr *old, struct uroce_mr *fresh)
{
	struct region_attrs attrs = attrs_of(fresh);
	struct record *record = old->record;

	attach_record(old, NULL);
	for (unsigned int i = 0; i < PAGING_COUNTERS; i++)
		atomic_store(&record->counters[i], 0);
	record_set_attrs(record, &attrs);
	fresh->number = old->number;
	attach_record(fresh, record);
}

void region_remove_record(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	struct record *record = mr->record;

	attach_record(mr, NULL);
	records_remove(&memory->stats_store->arena, list_of(memory), record);
}

/* Returns false if the region has been deregistered meanwhile. */
static bool read_summary(const struct stats_store *store, const struct stats_bank *bank,
			 const struct record *record, uint32_t number,
			 struct uroce_mr_summary *summary)
{
	struct region_attrs attrs;
	bool exists;

	memset(summary->counters, 0, sizeof(summary->counters));
	/* uffd_monitor_lock waits until all that this process has unmapped is counted. */
	uffd_monitor_lock();
	exists = stats_bank_add_record(bank, store->map, LIST_OF_REGIONS, record, number, &attrs,
				       summary->counters);
	uffd_monitor_unlock();
	summary->number = number;
	summary->length = attrs.length;
	summary->access = attrs.access;
	summary->pid = attrs.pid;
	return exists;
}

void uroce_mr_query(const struct uroce_mr *mr, struct uroce_mr_summary *summary)
{
	const struct stats_store *store = mr->pd->memory->stats_store;

	read_summary(store, stats_store_bank(store, store->first_own), mr->record, mr->number,
		     summary);
}

unsigned int memory_list_regions(struct memory *memory, uint32_t from,
				 struct uroce_mr_summary *regions, unsigned int max)
{
	struct stats_store_cursor cursor = {.list = LIST_OF_REGIONS, .from = from};
	unsigned int count = 0;

	while (count < max) {
		const struct record *record = stats_store_next(memory->stats_store, &cursor);

		if (record == NULL)
			break;
		if (read_summary(memory->stats_store, cursor.bank, record, cursor.key,
				 &regions[count]))
			count++;
	}
	return count;
}
