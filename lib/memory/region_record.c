/* SPDX-License-Identifier: BSD-3-Clause */
/* A region in the ledger: its number, and its record with its paging counters. */
#include <errno.h>

#include "link/counter.h"
#include "memory/paging/paging.h"

struct region_facts {
	_Alignas(RECORD_FACTS) uint64_t length;
	uint32_t access;
	uint32_t pid;
};

_Static_assert(sizeof(struct region_facts) == RECORD_FACTS, "they are a record's");

static struct account *account_of(const struct memory *memory)
{
	return &memory->ledger->accounts[memory->ledger->first_own];
}

static struct records *list_of(const struct memory *memory)
{
	return &account_of(memory)->lists[LIST_OF_REGIONS];
}

static struct region_facts facts_of(const struct uroce_mr *mr)
{
	return (struct region_facts){mr->length, mr->access, account_of(mr->pd->memory)->pid};
}

static void count_in(struct uroce_mr *mr, struct record *record)
{
	mr->record = record;
	if (mr->paging == NULL)
		return;
	watcher_lock();
	mr->paging->counters = record != NULL ? record->counters : NULL;
	watcher_unlock();
}

/* Numbers go round, so that a graph of one region's counters is not continued by another's. */
static uint32_t take_number(struct memory *memory)
{
	uint32_t number;

	do {
		number = memory->first_number + memory->next_number;
		memory->next_number = (memory->next_number + 1) % (NUMBERS_OF_A_SEAT - 1);
	} while (records_find(&memory->ledger->store, list_of(memory), number) != NULL);
	return number;
}

int region_add_record(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	const struct store *store = &memory->ledger->store;
	struct region_facts facts = facts_of(mr);

	if (records_prepare(store, list_of(memory), UROCE_PAGING_COUNTERS) != 0)
		return -ENOMEM;
	mr->number = take_number(memory);
	count_in(mr,
		 records_add(store, list_of(memory), UROCE_PAGING_COUNTERS, mr->number, &facts));
	return 0;
}

void region_pass_record(struct uroce_mr *old, struct uroce_mr *fresh)
{
	struct region_facts facts = facts_of(fresh);
	struct record *record = old->record;

	count_in(old, NULL);
	for (unsigned int i = 0; i < UROCE_PAGING_COUNTERS; i++)
		atomic_store(&record->counters[i], 0);
	record_set_facts(record, &facts);
	fresh->number = old->number;
	count_in(fresh, record);
}

void region_remove_record(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	struct record *record = mr->record;

	count_in(mr, NULL);
	records_remove(&memory->ledger->store, list_of(memory), record);
}

/* False: it has been deregistered. */
static bool summarize(const struct record *record, uint32_t number,
		      struct uroce_mr_summary *summary)
{
	struct region_facts facts;
	bool exists;

	/* The lock waits until all that this process has unmapped is counted. */
	watcher_lock();
	exists = record_read(record, number, &facts, summary->counters, UROCE_PAGING_COUNTERS);
	watcher_unlock();
	summary->number = number;
	summary->length = facts.length;
	summary->access = facts.access;
	summary->pid = facts.pid;
	return exists;
}

void uroce_mr_query(const struct uroce_mr *mr, struct uroce_mr_summary *summary)
{
	summarize(mr->record, mr->number, summary);
}

unsigned int memory_list_regions(struct memory *memory, uint32_t from,
				 struct uroce_mr_summary *regions, unsigned int max)
{
	struct ledger_cursor cursor = {.list = LIST_OF_REGIONS, .from = from};
	const struct record *record;
	unsigned int count = 0;

	while (count < max && (record = ledger_next(memory->ledger, &cursor)) != NULL)
		count += summarize(record, cursor.key, &regions[count]);
	return count;
}
