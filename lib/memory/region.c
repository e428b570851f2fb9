/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>

#include "base/host.h"
#include "memory/memory.h"

static bool access_is_valid(unsigned int access)
{
	const unsigned int remote_changes = UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_ATOMIC;

	if (access & ~(UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_READ | remote_changes))
		return false;
	return !(access & remote_changes) || (access & UROCE_ACCESS_LOCAL_WRITE);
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
		/* Pairs with the acquire in memory_find. */
		atomic_store_explicit(&memory->regions[mr->key % KEY_SLOTS], mr,
				      memory_order_release);
		memory->region_count++;
		error = 0;
	}
	pthread_mutex_unlock(&memory->lock);
	return error;
}

int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **result)
{
	struct uroce_mr *mr;
	int error;

	if (!access_is_valid(access) || iova + length < iova ||
	    (uintptr_t)start + length < (uintptr_t)start || (start == NULL && length != 0))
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
	error = publish(pd->memory, mr);
	if (error != 0) {
		host_free(pd->memory->allocator, mr);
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
	memory->region_count--;
	pthread_mutex_unlock(&memory->lock);
	memory_synchronize(memory);
	atomic_fetch_sub(&mr->pd->users, 1);
	host_free(memory->allocator, mr);
}

uint32_t uroce_mr_key(const struct uroce_mr *mr)
{
	return mr->key;
}
