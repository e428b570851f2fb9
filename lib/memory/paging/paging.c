/* SPDX-License-Identifier: BSD-3-Clause */
/* Maps the pages of an on-demand region, forgets those that go away, and counts both. */
#include "memory/paging/paging.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "base/host.h"
#include "memory/guard.h"
#include "memory/paging/pager.h"
#include "memory/paging/populate.h"

/* One paging_map maps this many pages at most, which bounds the wait of other faults. */
#define SLICE_PAGES UINT64_C(1024)

static void count_paging(struct paging *paging, enum paging_counter counter, uint64_t amount)
{
	/* Relaxed, because a counter orders nothing. */
	if (paging->counters != NULL)
		atomic_fetch_add_explicit(&paging->counters[counter], amount, memory_order_relaxed);
	atomic_fetch_add_explicit(&paging->totals[counter], amount, memory_order_relaxed);
}

static void invalidate_pages(struct uffd_watch *watch, struct pages pages)
{
	struct paging *paging = container_of(watch, struct paging, watch);
	uint64_t lost = page_map_clear(&paging->map, pages);

	if (lost == 0)
		return;
	count_paging(paging, PAGE_INVALIDATIONS, lost);
	count_paging(paging, PAGE_INVALIDATIONS_HANDLED, 1);
}

/* If the kernel can't watch the region's mapping, each access would fail. So registration does. */
static bool starts_unwatchable(const struct uroce_mr *mr)
{
	const char *why;
	uint64_t end;

	if (uffd_monitor_supports_files() || mr->start == NULL)
		return false;
	why = uffd_monitor_register((uintptr_t)mr->start >> PAGE_BITS, &end);
	return why != NULL && strcmp(why, FAULT_HOLE) != 0;
}

int paging_create(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	const struct stats_store *stats = memory->stats_store;
	struct paging *paging;
	int error;

	if (memory->paging_unsupported_reason != NULL)
		return -EOPNOTSUPP;
	error = pager_start(memory);
	if (error == -EMFILE || error == -ENFILE)
		shortage_report(stats->arena.shortages, SHORT_OF_DESCRIPTORS);
	if (error != 0)
		return error;
	if (starts_unwatchable(mr))
		return -EMEDIUMTYPE;
	paging = host_alloc(memory->allocator, sizeof(*paging));
	if (paging == NULL)
		return -ENOMEM;
	paging->watch.pages = pages_of((uintptr_t)mr->start, mr->length);
	paging->watch.lost = invalidate_pages;
	paging->totals = &stats_store_bank(stats, stats->first_own)->slab[CNT_PAGING];
	page_map_init(&paging->map, paging->watch.pages, memory->allocator);
	mr->paging = paging;
	atomic_store(&mr->pd->has_paging, true);
	return 0;
}

void paging_destroy(struct paging *paging)
{
	while (atomic_load(&paging->users) != 0)
		sched_yield();
	uffd_monitor_lock();
	if (paging->watched)
		uffd_monitor_remove_watch(&paging->watch);
	uffd_monitor_unlock();
	page_map_fini(&paging->map);
	host_free(paging->map.allocator, paging);
}

struct paging *paging_get(struct memory *memory, uint32_t key)
{
	struct paging *paging = NULL;
	struct uroce_mr *mr;

	pthread_mutex_lock(&memory->lock);
	mr = key_table_get(memory, key);
	if (mr != NULL && mr->key == key && mr->paging != NULL) {
		paging = mr->paging;
		atomic_fetch_add(&paging->users, 1);
	}
	pthread_mutex_unlock(&memory->lock);
	return paging;
}

void paging_put(struct paging *paging)
{
	atomic_fetch_sub(&paging->users, 1);
}

uint64_t paging_first_missing(const struct paging *paging, struct pages pages, bool write)
{
	struct pages own = pages_intersect(pages, paging->watch.pages);

	if (pages_are_empty(own))
		return pages.end;
	return page_map_first_missing(&paging->map, own, write);
}

/* The state of one paging_map, with a watch: pages that go meanwhile must not be marked. */
struct mapper {
	struct uffd_watch watch;
	struct pages lost; /* spans all pages that have gone meanwhile */
	struct paging *paging;
	bool write;
	uint64_t mapped; /* the number of pages that were newly mapped */
};

static void record_loss(struct uffd_watch *watch, struct pages pages)
{
	struct pages *lost = &container_of(watch, struct mapper, watch)->lost;

	if (pages_are_empty(*lost)) {
		*lost = pages;
		return;
	}
	lost->first = RTE_MIN(lost->first, pages.first);
	lost->end = RTE_MAX(lost->end, pages.end);
}

/* Sets the bits of `pages`, but for `mapper->lost`. The caller holds the uffd monitor's lock. */
static void mark_mapped(struct mapper *mapper, struct pages pages)
{
	struct page_map *map = &mapper->paging->map;
	struct pages before = pages_intersect(pages, (struct pages){0, mapper->lost.first});
	struct pages after = pages_intersect(pages, (struct pages){mapper->lost.end, UINT64_MAX});

	if (!pages_are_empty(before))
		mapper->mapped += page_map_set(map, before, mapper->write);
	if (!pages_are_empty(after))
		mapper->mapped += page_map_set(map, after, mapper->write);
}

/* Marks each run of resident pages, for UROCE_ADVICE_NO_FAULT. */
static const char *mark_resident(struct mapper *mapper, struct pages pages)
{
	void *start = (void *)(uintptr_t)(pages.first << PAGE_BITS);
	unsigned char resident[SLICE_PAGES];
	uint64_t count = pages.end - pages.first;

	if (mincore(start, count << PAGE_BITS, resident) != 0)
		return FAULT_HOLE;
	for (uint64_t i = 0; i < count; i++) {
		struct pages run = {.first = pages.first + i};

		while (i < count && (resident[i] & 1))
			i++;
		run.end = pages.first + i;
		if (pages_are_empty(run))
			continue;
		if (page_map_reserve(&mapper->paging->map, run) != 0)
			return FAULT_NO_MEMORY;
		uffd_monitor_lock();
		mark_mapped(mapper, run);
		uffd_monitor_unlock();
	}
	return NULL;
}

/* Handles the part of `*pages` that lies in their first mapping, and advances `pages->first`. */
static const char *map_within_vma(struct mapper *mapper, struct pages *pages, enum uroce_advice how)
{
	struct pages part = {.first = pages->first};
	const char *why = uffd_monitor_register(part.first, &part.end);

	if (why != NULL)
		return why;
	part.end = RTE_MIN(part.end, pages->end);
	if (how == UROCE_ADVICE_NO_FAULT)
		why = mark_resident(mapper, part);
	else if (page_map_reserve(&mapper->paging->map, part) != 0)
		return FAULT_NO_MEMORY;
	else
		why = populate_pages(&part, mapper->write);
	pages->first = part.end;
	return why;
}

const char *paging_map(struct paging *paging, struct pages *pages, enum uroce_advice how,
		       enum paging_counter cause, bool begins_fault)
{
	struct mapper mapper = {
		.watch = {.lost = record_loss},
		.paging = paging,
		.write = how == UROCE_ADVICE_WRITE,
	};
	struct pages left = pages_intersect(*pages, paging->watch.pages);
	const char *why = NULL;
	uint64_t first;

	if (pages_are_empty(left))
		return NULL;
	uffd_monitor_lock();
	first = page_map_first_missing(&paging->map, left, mapper.write);
	left.first = first;
	left.end = RTE_MIN(left.end, first + SLICE_PAGES);
	mapper.watch.pages = left;
	if (!paging->watched)
		uffd_monitor_add_watch(&paging->watch);
	paging->watched = true;
	uffd_monitor_add_watch(&mapper.watch);
	uffd_monitor_unlock();

	while (!pages_are_empty(left) && why == NULL)
		why = map_within_vma(&mapper, &left, how);
	pages->end = left.first;

	/* Marking and counting share the lock, so traffic that passed has its faults counted. */
	uffd_monitor_lock();
	uffd_monitor_remove_watch(&mapper.watch);
	if (how != UROCE_ADVICE_NO_FAULT)
		mark_mapped(&mapper, (struct pages){first, left.first});
	if (mapper.mapped != 0) {
		count_paging(paging, PAGE_FAULTS, mapper.mapped);
		count_paging(paging, cause, mapper.mapped);
		if (begins_fault)
			count_paging(paging, PAGE_FAULTS_HANDLED, 1);
	}
	uffd_monitor_unlock();
	return why;
}
