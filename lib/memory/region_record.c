/* SPDX-License-Identifier: BSD-3-Clause */
/* A region in the ledger: its number, and its record with its paging counters. */
#include <errno.h>
#include <string.h>

#include "memory/paging/paging.h"
#include "stats/counters.h"

struct region_attrs {
	_Alignas(RECORD_ATTRS) uint64_t length;
	uint32_t access;
	uint32_t pid;
};

_Static_assert(sizeof(struct region_attrs) == RECORD_ATTRS, "they are a record's");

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
	return (struct region_attrs){mr->length, mr->access, writer_of(mr->pd->memory)->pid};
}

static void count_in(struct uroce_mr *mr, struct record *record)
{
	mr->record = record;
	if (mr->paging == NULL)
		return;
	uffd_monitor_lock();
	mr->paging->counters = record != NULL ? record->counters : NULL;
	uffd_monitor_unlock();
}

/* Numbers go round, so that a graph of one region's counters is not continued by another's. */
static uint32_t take_number(struct memory *memory)
{
	uint32_t number;

	do {
		number = memory->first_number + memory->next_number;
		memory->next_number = (memory->next_number + 1) % (NUMBERS_OF_A_PROC_SLOT - 1);
	} while (records_find(&memory->stats_store->arena, list_of(memory), number) != NULL);
	return number;
}

int region_add_record(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	const struct arena *arena = &memory->stats_store->arena;
	struct region_attrs attrs = attrs_of(mr);

	if (records_prepare(arena, list_of(memory), PAGING_COUNTERS) != 0)
		return -ENOMEM;
	mr->number = take_number(memory);
	count_in(mr, records_add(arena, list_of(memory), PAGING_COUNTERS, mr->number, &attrs));
	return 0;
}

void region_pass_record(struct uroce_mr *old, struct uroce_mr *fresh)
{
	struct region_attrs attrs = attrs_of(fresh);
	struct record *record = old->record;

	count_in(old, NULL);
	for (unsigned int i = 0; i < PAGING_COUNTERS; i++)
		atomic_store(&record->counters[i], 0);
	record_set_attrs(record, &attrs);
	fresh->number = old->number;
	count_in(fresh, record);
}

void region_remove_record(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	struct record *record = mr->record;

	count_in(mr, NULL);
	records_remove(&memory->stats_store->arena, list_of(memory), record);
}

/* False: it has been deregistered. */
static bool summarize(const struct stats_store *store, const struct stats_bank *bank,
		      const struct record *record, uint32_t number,
		      struct uroce_mr_summary *summary)
{
	struct region_attrs attrs;
	bool exists;

	memset(summary->counters, 0, sizeof(summary->counters));
	/* The lock waits until all that this process has unmapped is counted. */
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

	summarize(store, stats_store_bank(store, store->first_own), mr->record, mr->number,
		  summary);
}

unsigned int memory_list_regions(struct memory *memory, uint32_t from,
				 struct uroce_mr_summary *regions, unsigned int max)
{
	struct stats_store_cursor cursor = {.list = LIST_OF_REGIONS, .from = from};
	const struct record *record;
	unsigned int count = 0;

	while (count < max && (record = stats_store_next(memory->stats_store, &cursor)) != NULL)
		count += summarize(memory->stats_store, cursor.bank, record, cursor.key,
				   &regions[count]);
	return count;
}
