/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of keys, and the list of regions by number. */
#include <errno.h>
#include <stdlib.h>

#include "memory/memory.h"

/* Numbers go round, so that a graph of one region's counters is not continued by another's. */
static void give_number(struct memory *memory, struct uroce_mr *mr)
{
	while (memory->numbered[memory->next_number] != NULL)
		memory->next_number = (memory->next_number + 1) % MAX_REGIONS;
	memory->numbered[memory->next_number] = mr;
	mr->number = memory->next_number + 1;
	memory->next_number = mr->number % MAX_REGIONS;
	memory->last_number = RTE_MAX(memory->last_number, mr->number);
}

/* All 32 bits are random, so that a peer can't guess a key from another. */
int memory_publish(struct uroce_mr *mr, uint32_t *key)
{
	struct memory *memory = mr->pd->memory;
	int error = -ENOSPC;

	pthread_mutex_lock(&memory->lock);
	if (memory->region_count < MAX_REGIONS) {
		do
			*key = arc4random();
		while (key_slot(*key) == 0 || memory_slot(memory, *key) != NULL);
		if (!mr->is_window)
			give_number(memory, mr);
		/* Pairs with the acquire in memory_slot. */
		atomic_store_explicit(&memory->regions[key_slot(*key)], mr, memory_order_release);
		memory->region_count++;
		atomic_fetch_add(&mr->pd->users, 1);
		error = 0;
	}
	pthread_mutex_unlock(&memory->lock);
	return error;
}

int memory_replace(struct uroce_mr *old, uint32_t key, struct uroce_mr *fresh)
{
	struct memory *memory = old->pd->memory;
	bool has_windows;

	pthread_mutex_lock(&memory->lock);
	has_windows = atomic_load(&old->windows) != 0;
	if (!has_windows) {
		if (!old->is_window)
			memory->numbered[old->number - 1] = fresh;
		memory->regions[key_slot(key)] = fresh;
		memory->region_count -= fresh == NULL;
	}
	pthread_mutex_unlock(&memory->lock);
	if (has_windows)
		return -EBUSY;
	if (fresh != NULL)
		atomic_fetch_add(&fresh->pd->users, 1);
	memory_synchronize(memory);
	atomic_fetch_sub(&old->pd->users, 1);
	return 0;
}

unsigned int memory_list_regions(struct memory *memory, uint32_t from,
				 struct uroce_mr_summary *regions, unsigned int max)
{
	unsigned int count = 0;

	pthread_mutex_lock(&memory->lock);
	for (uint32_t number = RTE_MAX(from, 1U); number <= memory->last_number && count < max;
	     number++)
		if (memory->numbered[number - 1] != NULL)
			uroce_mr_query(memory->numbered[number - 1], &regions[count++]);
	pthread_mutex_unlock(&memory->lock);
	return count;
}
