/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An on-demand region's pages. Nothing is pinned: a page is "mapped" from when the kernel has
 * made it resident for us until it tells us that it has gone. So the poll loop takes no page
 * fault that it could have foreseen, and the counts are exact.
 */
#pragma once

#include "memory/memory.h"
#include "memory/paging/watcher.h"
#include "stats/counters.h"

struct paging {
	struct page_map map;
	struct watch watch;
	bool watched;
	atomic_uint users;	    /* routines that are mapping its pages */
	_Atomic uint64_t *counters; /* in its region's record, or NULL; under the watcher's lock */
	_Atomic uint64_t *totals;   /* the port's */
};

int paging_create(struct uroce_mr *mr);
void paging_destroy(struct paging *paging);

/* The pages of the region with that key, kept until paging_put. NULL if there is none. */
struct paging *paging_get(struct memory *memory, uint32_t key);
void paging_put(struct paging *paging);
/* `pages.end` if none is missing. */
uint64_t paging_first_missing(const struct paging *paging, struct pages pages, bool write);

/*
 * Maps a slice of `pages`, from the first that is missing, off the poll loop. Counts the new ones
 * under `cause`, and a fault if `begins_fault`. Stops `pages` short where the slice ends, or where
 * it can't go on, and then says why.
 */
const char *paging_map(struct paging *paging, struct pages *pages, enum uroce_advice how,
		       enum paging_counter cause, bool begins_fault);
