/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An on-demand region's pages. Nothing is pinned. A page is "mapped" from when the kernel has made
 * it resident for us, until the uffd monitor reports that it has gone. So the poll loop takes no
 * page fault that it could have avoided, and the counts are exact.
 */
#pragma once

#include "memory/memory.h"
#include "memory/paging/page_map.h"
#include "memory/paging/uffd_monitor.h"
#include "stats/counters.h"

struct paging {
	struct page_map map;
	struct uffd_watch watch; /* covers the whole region */
	bool watched;		 /* `watch` has been added, by the first paging_map */
	atomic_uint users;	 /* references from paging_get */
	/* In the region's record, or NULL. The uffd monitor's lock protects the pointer. */
	_Atomic uint64_t *counters;
	_Atomic uint64_t *totals; /* the port's paging counters */
};

/* Sets `mr->paging`, and starts the pager if need be. */
int paging_create(struct uroce_mr *mr);
/* Waits for all references to be put. The region must have left the key table. */
void paging_destroy(struct paging *paging);

/* Returns a reference to the paging state of the on-demand region with `key`, or NULL. */
struct paging *paging_get(struct memory *memory, uint32_t key);
void paging_put(struct paging *paging);
/* Returns the first of `pages` that is in the region and not mapped, or `pages.end`. */
uint64_t paging_first_missing(const struct paging *paging, struct pages pages, bool write);

/*
 * Maps one slice of `*pages`, from the first missing page on. This blocks, so no engine calls it.
 * The new pages are counted under `cause`, and with `begins_fault` one handled fault is counted
 * too. Lowers `pages->end` to where the slice ends. Returns NULL, or why that page can't be mapped.
 */
const char *paging_map(struct paging *paging, struct pages *pages, enum uroce_advice how,
		       enum paging_counter cause, bool begins_fault);
