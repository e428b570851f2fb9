/* SPDX-License-Identifier: BSD-3-Clause */
/* Registers, reregisters and deregisters memory regions. */
#include <errno.h>
#include <stdlib.h>

#include "base/host.h"
#include "memory/access.h"
#include "memory/flush.h"
#include "memory/guard.h"
#include "memory/paging/paging.h"
#include "memory/probe.h"
#include "memory/unmap/hooks.h"

#define REGION_ACCESS_FLAGS                                                                        \
	(UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_REMOTE_READ | ACCESS_REMOTE_CHANGES |             \
	 ACCESS_FLUSHES | UROCE_ACCESS_MW_BIND | UROCE_ACCESS_ON_DEMAND |                          \
	 UROCE_ACCESS_RELAXED_ORDERING)

static bool region_is_valid(uintptr_t start, size_t length, uint64_t iova, unsigned int access)
{
	if (access & ~REGION_ACCESS_FLAGS)
		return false;
	/* As in ibv_reg_mr, remote write and atomic access need local write access. */
	if ((access & ACCESS_REMOTE_CHANGES) && !(access & UROCE_ACCESS_LOCAL_WRITE))
		return false;
	if (iova + length < iova || start + length < start)
		return false;
	if (start == 0 && length != 0 && !(access & UROCE_ACCESS_ON_DEMAND))
		return false;
	/* An atomic that is aligned for the peer must be aligned for the processor. */
	if ((access & UROCE_ACCESS_REMOTE_ATOMIC) && (iova - start) % sizeof(uint64_t) != 0)
		return false;
	return true;
}

static void region_free(struct uroce_mr *mr, const struct uroce_allocator *allocator)
{
	if (mr->paging != NULL)
		paging_destroy(mr->paging);
	else
		tracker_remove(&mr->range);
	host_free(allocator, mr);
}

/* Stands in for pinning: the pages must be there now, and the tracker learns when they go. */
static int track_pages(struct uroce_mr *mr)
{
	/* Linux pins for writing if a window may be bound, since the window may allow writes. */
	bool write = mr->access & (UROCE_ACCESS_LOCAL_WRITE | UROCE_ACCESS_MW_BIND);

	if (mr->length == 0)
		return 0;
	hooks_install();
	if (tracker_add(&mr->range, pages_of((uintptr_t)mr->start, mr->length)) != 0)
		return -ENOMEM;
	return probe_range(mr->start, mr->length, write) ? 0 : -EFAULT;
}

/* Creates a region that is not in the key table yet. */
static int region_create(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
			 unsigned int access, struct uroce_mr **result)
{
	struct uroce_mr *mr;
	int error;

	if (!region_is_valid((uintptr_t)start, length, iova, access))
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
	if (access & UROCE_ACCESS_ON_DEMAND)
		error = paging_create(mr);
	else
		error = track_pages(mr);
	if (error == 0 && (access & UROCE_ACCESS_FLUSH_PERSISTENT))
		error = flush_prepare_region(mr);
	if (error != 0) {
		region_free(mr, pd->memory->allocator);
		return error;
	}
	*result = mr;
	return 0;
}

int uroce_mr_register(struct uroce_pd *pd, void *start, size_t length, uint64_t iova,
		      unsigned int access, struct uroce_mr **result)
{
	struct uroce_mr *mr;
	int error = region_create(pd, start, length, iova, access, &mr);

	if (error != 0)
		return error;
	error = key_table_insert(mr, &mr->key);
	if (error != 0) {
		region_free(mr, pd->memory->allocator);
		return error;
	}
	*result = mr;
	return 0;
}

int uroce_mr_reregister(struct uroce_mr **mr, struct uroce_pd *pd, void *start, size_t length,
			uint64_t iova, unsigned int access)
{
	struct uroce_mr *old = *mr;
	struct uroce_mr *fresh;
	int error;

	if (pd->memory != old->pd->memory)
		return -EINVAL;
	error = region_create(pd, start, length, iova, access, &fresh);
	if (error != 0)
		return error;
	fresh->key = old->key;
	error = key_table_replace(old, old->key, fresh);
	if (error != 0) {
		region_free(fresh, pd->memory->allocator);
		return error;
	}
	*mr = fresh;
	region_free(old, pd->memory->allocator);
	return 0;
}

int uroce_mr_deregister(struct uroce_mr *mr)
{
	const struct uroce_allocator *allocator = mr->pd->memory->allocator;
	int error = key_table_replace(mr, mr->key, NULL);

	if (error == 0)
		region_free(mr, allocator);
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

void memory_execute_checked(const struct uroce_mr *mr, uint8_t *host,
			    struct memory_request *request)
{
	request->why = tracker_lock_pages(&mr->range, pages_of((uintptr_t)host, request->length));
	if (request->why != NULL) {
		const struct memory *memory = mr->pd->memory;

		if (memory->on_lost_pages != NULL)
			memory->on_lost_pages(memory->on_lost_pages_context, mr, request);
		return;
	}
	request->why = memory_execute(host, request);
	tracker_unlock();
}

static bool has_all_pages(const struct uroce_mr *mr, struct pages pages)
{
	if (mr->paging != NULL) {
		for (uint64_t page = pages.first; page < pages.end; page++)
			if (!page_map_has(&mr->paging->map, page, false))
				return false;
	} else if (tracker_has_lost_any(&mr->range)) {
		if (tracker_lock_pages(&mr->range, pages) != NULL)
			return false;
		tracker_unlock();
	}
	return true;
}

bool memory_crc(const struct uroce_pd *pd, uint32_t key, uint64_t addr, uint32_t length,
		uint32_t *crc)
{
	struct memory_request request = {MEMORY_LOAD, MEMORY_FOR_SEND_QUEUE, key, addr,
					 .resid = length};
	const struct uroce_mr *mr = memory_find(pd, &request);
	const uint8_t *host;

	if (mr == NULL)
		return false;
	host = mr_host_addr(mr, request.addr);
	return has_all_pages(mr, pages_of((uintptr_t)host, length)) &&
	       guard_crc(host, length, crc) == NULL;
}
