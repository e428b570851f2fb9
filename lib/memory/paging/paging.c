/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/paging/paging.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>

#include "base/host.h"
#include "memory/guard.h"
#include "memory/paging/pager.h"
#include "memory/paging/populate.h"

/* A slice: other faults wait for no more, and a notice undoes no more. */
#define PAGES_AT_ONCE UINT64_C(1024)

static void count(struct paging *paging, enum paging_counter counter, uint64_t amount)
{
	if (paging->counters != NULL)
		atomic_fetch_add_explicit(&paging->counters[counter], amount, memory_order_relaxed);
	atomic_fetch_add_explicit(&paging->totals[counter], amount, memory_order_relaxed);
}

static void invalidate(struct watch *watch, struct pages pages)
{
	struct paging *paging = container_of(watch, struct paging, watch);
	uint64_t lost = page_map_clear(&paging->map, pages);

	if (lost == 0)
		return;
	count(paging, PAGE_INVALIDATIONS, lost);
	count(paging, PAGE_INVALIDATIONS_HANDLED, 1);
}

/* A kernel that can't watch files would fail each access, so say so while the program listens. */
static bool starts_unwatchable(const struct uroce_mr *mr)
{
	const char *fault;

	if (watcher_covers_files() || mr->start == NULL)
		return false;
	fault = watcher_cover((uintptr_t)mr->start >> PAGE_BITS, &(uint64_t){0});
	return fault != NULL && strcmp(fault, FAULT_HOLE) != 0;
}

int paging_create(struct uroce_mr *mr)
{
	struct memory *memory = mr->pd->memory;
	int error = memory->paging_unsupported_reason != NULL ? -EOPNOTSUPP : pager_start(memory);
	struct paging *paging;

	if (error == 0 && starts_unwatchable(mr))
		error = -EMEDIUMTYPE;
	if (error == -EMFILE || error == -ENFILE)
		shortage_note(memory->stats_store->arena.shortages, SHORT_OF_DESCRIPTORS);
	if (error != 0)
		return error;
	paging = host_alloc(memory->allocator, sizeof(*paging));
	if (paging == NULL)
		return -ENOMEM;
	paging->watch.pages = pages_of((uintptr_t)mr->start, mr->length);
	paging->watch.lost = invalidate;
	paging->totals = &stats_store_bank(memory->stats_store, memory->stats_store->first_own)
				  ->slab[CNT_PAGING];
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
		watcher_remove(&paging->watch);
	uffd_monitor_unlock();
	page_map_fini(&paging->map);
	host_free(paging->map.allocator, paging);
}

struct paging *paging_get(struct memory *memory, uint32_t key)
{
	struct paging *paging = NULL;
	struct uroce_mr *mr;

	pthread_mutex_lock(&memory->lock);
	mr = memory_slot(memory, key);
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
	struct pages own = pages_in_both(pages, paging->watch.pages);

	return pages_are_empty(own) ? pages.end : page_map_first_missing(&paging->map, own, write);
}

/* One call of paging_map. Pages that go while it works must not be marked. */
struct routine {
	struct watch watch;
	struct pages lost; /* spans all of them */
	struct paging *paging;
	bool write;
	uint64_t mapped;
};

static void note_loss(struct watch *watch, struct pages pages)
{
	struct pages *lost = &container_of(watch, struct routine, watch)->lost;

	*lost = pages_are_empty(*lost) ? pages
				       : (struct pages){RTE_MIN(lost->first, pages.first),
							RTE_MAX(lost->end, pages.end)};
}

/* Under the watcher's lock. */
static void mark(struct routine *routine, struct pages pages)
{
	struct page_map *map = &routine->paging->map;
	struct pages before = pages_in_both(pages, (struct pages){0, routine->lost.first});
	struct pages after = pages_in_both(pages, (struct pages){routine->lost.end, UINT64_MAX});

	if (!pages_are_empty(before))
		routine->mapped += page_map_set(map, before, routine->write);
	if (!pages_are_empty(after))
		routine->mapped += page_map_set(map, after, routine->write);
}

static const char *mark_resident(struct routine *routine, struct pages pages)
{
	unsigned char resident[PAGES_AT_ONCE];
	uint64_t count = pages.end - pages.first;

	if (mincore((void *)(uintptr_t)(pages.first << PAGE_BITS), count << PAGE_BITS, resident) !=
	    0)
		return FAULT_HOLE;
	for (uint64_t i = 0, end = 0; i < count; i = ++end) {
		struct pages run;

		while (end < count && (resident[end] & 1))
			end++;
		run = (struct pages){pages.first + i, pages.first + end};
		if (pages_are_empty(run))
			continue;
		if (page_map_reserve(&routine->paging->map, run) != 0)
			return FAULT_NO_MEMORY;
		uffd_monitor_lock();
		mark(routine, run);
		uffd_monitor_unlock();
	}
	return NULL;
}

/* Takes a part of `pages` that lies in one mapping, and moves `pages->first` past it. */
static const char *bring_in(struct routine *routine, struct pages *pages, enum uroce_advice how)
{
	struct pages part = {.first = pages->first};
	const char *fault = watcher_cover(part.first, &part.end);

	if (fault != NULL)
		return fault;
	part.end = RTE_MIN(part.end, pages->end);
	if (how == UROCE_ADVICE_NO_FAULT)
		fault = mark_resident(routine, part);
	else if (page_map_reserve(&routine->paging->map, part) != 0)
		return FAULT_NO_MEMORY;
	else
		fault = populate_pages(&part, routine->write);
	pages->first = part.end;
	return fault;
}

const char *paging_map(struct paging *paging, struct pages *pages, enum uroce_advice how,
		       enum paging_counter cause, bool begins_fault)
{
	struct routine routine = {
		.watch = {.lost = note_loss},
		.paging = paging,
		.write = how == UROCE_ADVICE_WRITE,
	};
	struct pages left = pages_in_both(*pages, paging->watch.pages);
	const char *fault = NULL;
	uint64_t first;

	if (pages_are_empty(left))
		return NULL;
	uffd_monitor_lock();
	first = left.first = page_map_first_missing(&paging->map, left, routine.write);
	left.end = RTE_MIN(left.end, first + PAGES_AT_ONCE);
	routine.watch.pages = left;
	if (!paging->watched)
		watcher_add(&paging->watch);
	paging->watched = true;
	watcher_add(&routine.watch);
	uffd_monitor_unlock();

	while (!pages_are_empty(left) && fault == NULL)
		fault = bring_in(&routine, &left, how);
	pages->end = left.first;

	/* Marked and counted together, so whoever sees traffic pass finds its faults counted. */
	uffd_monitor_lock();
	watcher_remove(&routine.watch);
	if (how != UROCE_ADVICE_NO_FAULT)
		mark(&routine, (struct pages){first, left.first});
	if (routine.mapped != 0) {
		count(paging, PAGE_FAULTS, routine.mapped);
		count(paging, cause, routine.mapped);
		count(paging, PAGE_FAULTS_HANDLED, begins_fault);
	}
	uffd_monitor_unlock();
	return fault;
}
