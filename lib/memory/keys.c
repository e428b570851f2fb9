/* SPDX-License-Identifier: BSD-3-Clause */
/* Adds regions and windows to the key table, and replaces or removes them. */
#include <errno.h>
#include <stdlib.h>

#include "memory/direct/grant.h"
#include "memory/memory.h"

/* All 32 bits are random, so that a peer can't guess one key from another. Slot 0 stays empty. */
static uint32_t choose_free_key(const struct memory *memory)
{
	uint32_t key;

	do
		key = arc4random();
	while (key_slot(key) == 0 || key_table_get(memory, key) != NULL);
	return key;
}

int key_table_insert(struct uroce_mr *mr, uint32_t *key)
{
	struct memory *memory = mr->pd->memory;
	int error = 0;

	pthread_mutex_lock(&memory->lock);
	if (memory->region_count >= MAX_REGIONS)
		error = stats_store_refuse(memory->stats_store, SHORT_OF_REGIONS);
	else if (!mr->is_window)
		error = region_add_record(mr);
	if (error != 0)
		goto unlock;

	*key = choose_free_key(memory);
	/* Pairs with the acquire in key_table_get. */
	atomic_store_explicit(&memory->key_table[key_slot(*key)], mr, memory_order_release);
	memory->region_count++;
	atomic_fetch_add(&mr->pd->users, 1);
unlock:
	pthread_mutex_unlock(&memory->lock);
	return error;
}

void mr_revoke_direct_access(const struct uroce_mr *mr)
{
	struct grant *grant = mr->pd->memory->grant;

	if (grant != NULL)
		grant_revoke_pages(grant, pages_of((uintptr_t)mr->start, mr->length));
}

int key_table_replace(struct uroce_mr *old, uint32_t key, struct uroce_mr *fresh)
{
	struct memory *memory = old->pd->memory;

	pthread_mutex_lock(&memory->lock);
	if (atomic_load(&old->windows) != 0) {
		pthread_mutex_unlock(&memory->lock);
		return -EBUSY;
	}
	if (!old->is_window) {
		if (fresh != NULL)
			region_move_record(old, fresh);
		else
			region_remove_record(old);
	}
	/* Pairs with the acquire in key_table_get. */
	atomic_store(&memory->key_table[key_slot(key)], fresh);
	if (fresh == NULL)
		memory->region_count--;
	pthread_mutex_unlock(&memory->lock);

	if (fresh != NULL)
		atomic_fetch_add(&fresh->pd->users, 1);
	mr_revoke_direct_access(old);
	memb_rcu_synchronize(memory->readers, memory->engine_count);
	atomic_fetch_sub(&old->pd->users, 1);
	return 0;
}
