/* SPDX-License-Identifier: BSD-3-Clause */
/* The table of keys. */
#include <errno.h>
#include <stdlib.h>

#include "memory/memory.h"

/* All 32 bits are random, so that a peer can't guess a key from another. */
int memory_publish(struct uroce_mr *mr, uint32_t *key)
{
	struct memory *memory = mr->pd->memory;
	int error;

	pthread_mutex_lock(&memory->lock);
	if (memory->region_count < MAX_REGIONS)
		error = mr->is_window ? 0 : region_add_record(mr);
	else
		error = stats_store_refuse(memory->stats_store, SHORT_OF_REGIONS);
	if (error == 0) {
		do
			*key = arc4random();
		while (key_slot(*key) == 0 || memory_slot(memory, *key) != NULL);
		/* Pairs with the acquire in memory_slot. */
		atomic_store_explicit(&memory->regions[key_slot(*key)], mr, memory_order_release);
		memory->region_count++;
		atomic_fetch_add(&mr->pd->users, 1);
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
		if (!old->is_window && fresh != NULL)
			region_pass_record(old, fresh);
		else if (!old->is_window)
			region_remove_record(old);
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
