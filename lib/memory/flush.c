/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/flush.h"

int flush_prepare_region(const struct uroce_mr *mr)
{
	if (mr->paging == NULL) {
		int error = sync_check_mappings((uintptr_t)mr->start, mr->length);

		if (error != 0)
			return error;
	}
	return syncer_start(mr->pd->memory);
}

/* A flush of a whole region need not have a valid range, so this gives it an empty one. */
static void aim_at_start(const struct uroce_pd *pd, struct memory_request *request)
{
	struct uroce_mr *entry = key_table_get(pd->memory, request->key);

	request->resid = 0;
	if (entry != NULL)
		request->addr = entry->is_window ? window_remote_addr(entry) : entry->iova;
}

/* What was written to pages that have gone is out of msync's reach. */
static const char *find_lost_pages(const struct uroce_mr *mr, const struct sync_range *range)
{
	const char *why;

	if (range->is_on_demand || range->length == 0 || !tracker_has_lost_any(&mr->range))
		return NULL;
	why = tracker_lock_pages(&mr->range, pages_of(range->start, range->length));
	if (why == NULL)
		tracker_unlock();
	return why;
}

bool flush_resolve(const struct uroce_pd *pd, struct memory_request *request, bool is_whole,
		   struct sync_range *range)
{
	const struct memory *memory = pd->memory;
	struct memory_request found = *request;
	const struct uroce_mr *mr;

	if (is_whole)
		aim_at_start(pd, &found);
	mr = memory_find(pd, &found);
	request->why = found.why;
	if (mr == NULL)
		return false;
	*range = (struct sync_range){
		.start = (uintptr_t)(is_whole ? mr->start : mr_host_addr(mr, found.addr)),
		.length = is_whole ? mr->length : found.resid,
		.is_on_demand = mr->paging != NULL,
	};
	if (request->op == MEMORY_FLUSH_PERSISTENT)
		request->why = find_lost_pages(mr, range);
	if (request->why != NULL && memory->on_lost_pages != NULL)
		memory->on_lost_pages(memory->on_lost_pages_context, mr, request);
	return request->why == NULL;
}
