/* SPDX-License-Identifier: BSD-3-Clause */
/* uroce_mr_advise: maps the pages that a program says it will need. */
#include <errno.h>

#include "memory/paging/pager.h"

/* Checks the advised range, and gives its pages. The caller holds `memory->lock`. */
static int find_pages(const struct uroce_pd *pd, const struct uroce_advised *range,
		      enum uroce_advice advice, struct pages *pages)
{
	const struct uroce_mr *mr = key_table_get(pd->memory, range->key);

	if (mr == NULL || mr->key != range->key)
		return -ENOENT;
	if (mr->paging == NULL)
		return -EINVAL;
	if (mr->pd != pd ||
	    (advice == UROCE_ADVICE_WRITE && !(mr->access & UROCE_ACCESS_LOCAL_WRITE)))
		return -EPERM;
	if (!mr_covers(mr, range->addr, range->length))
		return -EFAULT;
	*pages = pages_of((uintptr_t)mr_host_addr(mr, range->addr), range->length);
	return 0;
}

/* Looks the region up for each slice, so that deregistration waits for one slice at most. */
static int prefetch_now(struct memory *memory, uint32_t key, struct pages pages,
			enum uroce_advice advice)
{
	while (!pages_are_empty(pages)) {
		struct paging *paging = paging_get(memory, key);
		struct pages slice = pages;
		const char *why;

		if (paging == NULL)
			return -ENOENT;
		why = paging_map(paging, &slice, advice, PAGE_PREFETCH, false);
		paging_put(paging);
		if (why != NULL)
			return -EFAULT;
		pages.first = slice.end;
	}
	return 0;
}

int uroce_mr_advise(struct uroce_pd *pd, const struct uroce_advised *range,
		    enum uroce_advice advice, bool wait)
{
	struct memory *memory = pd->memory;
	struct pages pages;
	int error;

	if (memory->paging_unsupported_reason != NULL)
		return -EOPNOTSUPP;
	if (advice > UROCE_ADVICE_NO_FAULT)
		return -EINVAL;
	pthread_mutex_lock(&memory->lock);
	error = find_pages(pd, range, advice, &pages);
	pthread_mutex_unlock(&memory->lock);
	if (error != 0 || pages_are_empty(pages))
		return error;
	if (wait)
		return prefetch_now(memory, range->key, pages, advice);
	return pager_advise(memory, range->key, pages, advice);
}
