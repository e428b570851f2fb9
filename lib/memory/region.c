/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>

#include "base/host.h"
#include "memory/guard.h"
#include "memory/paging/paging.h"

static bool access_is_valid(unsigned int access)
{
	const unsigned int remote_changes = UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_ATOMIC;

	if (access & ~(UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_READ |
		       UROCE_ACCESS_ON_DEMAND | remote_changes))
		return false;
	return !(access & remote_changes) || (access & UROCE_ACCESS_LOCAL_WRITE);
}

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
static int publish(struct memory *memory, struct uroce_mr *mr)
{
	int error = -ENOSPC;

	pthread_mutex_lock(&memory->lock);
	if (memory->region_count < MAX_REGIONS) {
		do
			mr->key = arc4random();
		while (mr->key == 0 || memory->regions[mr->key % KEY_SLOTS] != NULL);
		give_number(memory, mr);
		/* Pairs with the acquire in memory_find. */
		atomic_store_explicit(&memory->regions[mr->key % KEY_SLOTS], mr,
				      memory_order_release);
		memory->region_count++;
		error = 0;
	}
	pthread_mutex_unlock(&memory->lock);
	return error;
}

static void free_region(struct uroce_mr *mr, const struct uroce_allocator *allocator)
{
	if (mr->paging != NULL)
		paging_destroy(mr->paging);
	host_free(allocator, mr);
}

int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **result)
{
	struct uroce_mr *mr;
	int error;

	if (!access_is_valid(access) || iova + length < iova ||
	    (uintptr_t)start + length < (uintptr_t)start ||
	    (start == NULL && length != 0 && !(access & UROCE_ACCESS_ON_DEMAND)))
		return -EINVAL;
	/* An atomic that is aligned for the peer must be aligned for the processor. */
	if ((access & UROCE_ACCESS_REMOTE_ATOMIC) && (iova ^ (uintptr_t)start) % sizeof(uint64_t))
		return -EINVAL;
	mr = host_alloc(pd->memory->allocator, sizeof(*mr));
	if (mr == NULL)
		return -ENOMEM;
	*mr = (struct uroce_mr){
		.access = access,
		.pd = pd,
		.iova = iova,
		.length = length,
		.start = start,
	};
	guard_install();
	error = access & UROCE_ACCESS_ON_DEMAND ? paging_create(mr) : 0;
	if (error == 0)
		error = publish(pd->memory, mr);
	if (error != 0) {
		free_region(mr, pd->memory->allocator);
		return error;
	}
	atomic_fetch_add(&pd->users, 1);
	*result = mr;
	return 0;
}

void uroce_mr_deregister(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;

	pthread_mutex_lock(&memory->lock);
	memory->regions[mr->key % KEY_SLOTS] = NULL;
	memory->numbered[mr->number - 1] = NULL;
	memory->region_count--;
	pthread_mutex_unlock(&memory->lock);
	memory_synchronize(memory);
	atomic_fetch_sub(&mr->pd->users, 1);
	free_region(mr, memory->allocator);
}

uint32_t uroce_mr_key(const struct uroce_mr *mr)
{
	return mr->key;
}

void uroce_mr_query(const struct uroce_mr *mr, struct uroce_mr_summary *summary)
{
	*summary = (struct uroce_mr_summary){
		.number = mr->number, .length = mr->length, .access = mr->access};
	if (mr->paging != NULL)
		paging_read(mr->paging->counters, summary->counters);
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
