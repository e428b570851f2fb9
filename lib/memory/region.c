/* SPDX-License-Identifier: BSD-3-Clause */
#include <errno.h>
#include <stdlib.h>

#include "base/host.h"
#include "memory/access.h"
#include "memory/guard.h"
#include "memory/paging/paging.h"
#include "memory/probe.h"
#include "memory/unmap/hooks.h"

static bool access_is_valid(unsigned int access)
{
	const unsigned int remote_changes = UROCE_ACCESS_REMOTE_WRITE | UROCE_ACCESS_REMOTE_ATOMIC;

	if (access & ~(UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_READ | UROCE_ACCESS_MW_BIND |
		       UROCE_ACCESS_ON_DEMAND | remote_changes))
		return false;
	return !(access & remote_changes) || (access & UROCE_ACCESS_LOCAL_WRITE);
}

static void free_region(struct uroce_mr *mr, const struct uroce_allocator *allocator)
{
	if (mr->paging != NULL)
		paging_destroy(mr->paging);
	else
		tracker_remove(&mr->range);
	host_free(allocator, mr);
}

/* What stands in for pinning: the pages must be there now, and we hear when they go. */
static int track(struct uroce_mr *mr)
{
	/* Linux pins for writing if a window may be bound, since that may allow writes. */
	bool write = mr->access & (UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_MW_BIND);

	if (mr->length == 0)
		return 0;
	hooks_install();
	if (tracker_add(&mr->range, pages_of((uintptr_t)mr->start, mr->length)) != 0)
		return -ENOMEM;
	return probe_range(mr->start, mr->length, write) ? 0 : -EFAULT;
}

static int create(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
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
	error = access & UROCE_ACCESS_ON_DEMAND ? paging_create(mr) : track(mr);
	if (error != 0)
		free_region(mr, pd->memory->allocator);
	else
		*result = mr;
	return error;
}

int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **result)
{
	struct uroce_mr *mr;
	int error = create(pd, start, length, iova, access, &mr);

	if (error != 0)
		return error;
	error = memory_publish(mr, &mr->key);
	if (error != 0)
		free_region(mr, pd->memory->allocator);
	else
		*result = mr;
	return error;
}

int uroce_mr_reregister(struct uroce_mr **mr, struct uroce_pd *pd, void *start, size_t length,
			uint64_t iova, unsigned int access)
{
	struct uroce_mr *old = *mr;
	struct uroce_mr *fresh;
	int error = pd->memory == old->pd->memory ? create(pd, start, length, iova, access, &fresh)
						  : -EINVAL;

	if (error != 0)
		return error;
	fresh->key = old->key;
	error = memory_replace(old, old->key, fresh);
	*mr = error == 0 ? fresh : old;
	free_region(error == 0 ? old : fresh, pd->memory->allocator);
	return error;
}

int uroce_mr_deregister(struct uroce_mr *mr)
{
	const struct uroce_allocator *allocator = mr->pd->memory->allocator;
	int error = memory_replace(mr, mr->key, NULL);

	if (error == 0)
		free_region(mr, allocator);
	return error;
}

uint32_t uroce_mr_key(const struct uroce_mr *mr)
{
	return mr->key;
}

bool uroce_mr_is_stale(const struct uroce_mr *mr)
{
	return tracker_has_lost_any(&mr->range);
}

void memory_touch_checked(const struct uroce_mr *mr, uint8_t *place, struct memory_request *request)
{
	request->fault =
		tracker_lock_pages(&mr->range, pages_of((uintptr_t)place, request->length));
	if (request->fault != NULL)
		return;
	request->fault = memory_touch(place, request);
	tracker_unlock();
}
