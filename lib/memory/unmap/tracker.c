/* SPDX-License-Identifier: BSD-3-Clause */
/* The tree of tracked ranges, and the protocol between the calls that unmap and the copies. */
#include <errno.h>
#include <signal.h>

#include "base/interval_tree.h"
#include "memory/direct/grant.h"
#include "memory/faults.h"
#include "memory/unmap/tracker_private.h"

#define NODES_PER_CHUNK 1024

/* A node's memory is never freed, since may_overlap walks the tree without the lock. */
struct tracker_node {
	struct interval pages;
	struct tracked_range *range;
	struct tracker_node *next_free;
};

static struct {
	_Atomic uint64_t version;  /* a sequence lock: odd while the tree or a list may be torn */
	_Atomic uint64_t serial;   /* of the latest range */
	uint64_t forgotten_serial; /* ranges up to this serial were in a tree that a fork tore */
	struct tracker_node *free_nodes;
	struct tracker_node *chunk_next, *chunk_end; /* the nodes that were never used */
	struct interval_tree ranges;
	LIST_HEAD(, tracker_hazard) hazards;
	LIST_HEAD(, unmap) unmaps;
} tracker;

static void tracker_lock(void)
{
	while (!tracker_lock_unless_forked())
		tracker_atfork_child();
}

/* Also blocks signals, so that no handler finds a change half made. Returns the old signal mask. */
static uint64_t begin_change(void)
{
	uint64_t all = UINT64_MAX;
	uint64_t old = 0;

	raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&old, sizeof(all));
	tracker_lock();
	tracker.version++;
	/* Pairs with the fence in may_overlap. The increment alone lets later stores pass it. */
	atomic_thread_fence(memory_order_release);
	return old;
}

static void end_change(uint64_t signals)
{
	tracker.version++;
	tracker_unlock();
	raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&signals, 0, sizeof(signals));
}

void tracker_atfork_child(void)
{
	struct tracker_hazard *hazard;

	if (tracker_is_own_process())
		return;
	/* If another thread of the parent was in a change, the child starts with nothing. */
	if (tracker.version % 2 != 0) {
		tracker.version++;
		tracker.free_nodes = NULL;
		tracker.chunk_next = NULL;
		tracker.chunk_end = NULL;
		RB_INIT(&tracker.ranges);
		LIST_INIT(&tracker.hazards);
		tracker.forgotten_serial = tracker.serial;
	}
	/* The threads that were unmapping or copying don't exist in the child. */
	LIST_INIT(&tracker.unmaps);
	LIST_FOREACH (hazard, &tracker.hazards, link) {
		hazard->in_use = NULL;
		hazard->grant = NULL;
	}
	tracker_lock_reset();
}

void tracker_add_hazard(struct tracker_hazard *hazard)
{
	uint64_t signals;

	tracker_lock_init();
	tracker_atfork_child();
	signals = begin_change();
	LIST_INSERT_HEAD(&tracker.hazards, hazard, link);
	end_change(signals);
}

void tracker_remove_hazard(struct tracker_hazard *hazard)
{
	uint64_t signals = begin_change();
	struct tracker_hazard *listed;

	/* tracker_atfork_child may have emptied the list. */
	LIST_FOREACH (listed, &tracker.hazards, link)
		if (listed == hazard) {
			LIST_REMOVE(hazard, link);
			break;
		}
	end_change(signals);
}

void tracker_set_grant(struct tracker_hazard *hazard, struct grant *grant)
{
	uint64_t signals = begin_change();

	hazard->grant = grant;
	end_change(signals);
}

static struct tracked_range *range_of(struct interval *interval)
{
	return interval != NULL ? ((struct tracker_node *)interval)->range : NULL;
}

static struct tracked_range *first_range(struct pages pages)
{
	return range_of(interval_first(&tracker.ranges, pages.first, pages.end));
}

static struct tracked_range *next_range(struct tracked_range *range, struct pages pages)
{
	return range_of(interval_next(&range->node->pages, pages.first, pages.end));
}

/* Returns NULL if there is no memory. */
static struct tracker_node *alloc_node(void)
{
	struct tracker_node *node = tracker.free_nodes;

	if (node != NULL) {
		tracker.free_nodes = node->next_free;
		return node;
	}
	if (tracker.chunk_next == tracker.chunk_end) {
		node = tracker_map_zeros(NODES_PER_CHUNK * sizeof(*node));
		if (node == NULL)
			return NULL;
		tracker.chunk_next = node;
		tracker.chunk_end = node + NODES_PER_CHUNK;
	}
	return tracker.chunk_next++;
}

static void untrack(struct tracked_range *range)
{
	if (range->node != NULL && range->serial > tracker.forgotten_serial) {
		interval_remove(&tracker.ranges, &range->node->pages);
		range->node->next_free = tracker.free_nodes;
		tracker.free_nodes = range->node;
	}
	range->node = NULL;
	range_free_bitmap(range);
}

int tracker_add(struct tracked_range *range, struct pages pages)
{
	uint64_t signals = begin_change();
	struct tracker_node *node = alloc_node();

	if (node != NULL) {
		range->pages = pages;
		range->serial = ++tracker.serial;
		range->node = node;
		node->range = range;
		node->pages.first = pages.first;
		node->pages.end = pages.end;
		interval_insert(&tracker.ranges, &node->pages);
	}
	end_change(signals);
	return node != NULL ? 0 : -ENOMEM;
}

void tracker_remove(struct tracked_range *range)
{
	uint64_t signals = begin_change();

	untrack(range);
	end_change(signals);
}

/* Returns why `pages` are lost to the range, or are being unmapped now; or NULL. */
static const char *why_lost(const struct tracked_range *range, struct pages pages)
{
	const struct unmap *unmap;

	if (range_has_page(range, pages, true))
		return range->why;
	LIST_FOREACH (unmap, &tracker.unmaps, link)
		if (range->serial <= unmap->serial &&
		    !pages_are_empty(pages_intersect(pages, unmap->pages)))
			return FAULT_STALE;
	return NULL;
}

const char *tracker_lock_pages(const struct tracked_range *range, struct pages pages)
{
	const char *why;

	tracker_lock();
	why = why_lost(range, pages);
	if (why != NULL)
		tracker_unlock();
	return why;
}

/*
 * Every mmap, munmap and madvise of the process runs this, so it takes no lock. A signal handler
 * may park its thread here, as a garbage collector's does, and blocking signals would cost time.
 */
static bool may_overlap(struct pages pages)
{
	uint64_t version = tracker.version;

	if (version % 2 != 0 || interval_overlaps_any(&tracker.ranges, pages.first, pages.end))
		return true;
	/* Pairs with the fence in begin_change: a walk that saw a change sees its version. */
	atomic_thread_fence(memory_order_acquire);
	return tracker.version != version;
}

bool tracker_overlaps(struct pages pages)
{
	struct tracked_range *range;
	uint64_t signals;

	if (pages_are_empty(pages) || !may_overlap(pages) || !tracker_is_own_process())
		return false;
	signals = begin_change();
	range = first_range(pages);
	while (range != NULL && !range_has_page(range, pages, false))
		range = next_range(range, pages);
	end_change(signals);
	return range != NULL;
}

static bool is_copying_in_marked_range(const struct tracker_hazard *hazard)
{
	/* Pairs with the release in tracker_end_copy. */
	const struct tracked_range *range =
		atomic_load_explicit(&hazard->in_use, memory_order_acquire);

	/* The range is not freed meanwhile, since tracker_remove would wait for our lock. */
	return range != NULL && range->is_marked;
}

/*
 * Marks the ranges that overlap `pages`, and waits for the copies that began before the mark. Later
 * copies in those ranges take the lock, which the caller holds, and peers leave them to us.
 */
static void mark_and_drain(struct pages pages)
{
	const struct tracker_hazard *hazard;
	bool has_new_mark = false;

	for (struct tracked_range *range = first_range(pages); range != NULL;
	     range = next_range(range, pages)) {
		if (atomic_exchange(&range->is_marked, true))
			continue;
		has_new_mark = true;
		LIST_FOREACH (hazard, &tracker.hazards, link)
			if (hazard->grant != NULL)
				grant_revoke_pages(hazard->grant, range->pages);
	}
	if (!has_new_mark)
		return;
	/* Pairs with barrier_light in tracker_begin_copy. */
	barrier_heavy();
	LIST_FOREACH (hazard, &tracker.hazards, link)
		for (unsigned int tries = 0; is_copying_in_marked_range(hazard); tries++)
			tracker_back_off(tries);
}

void tracker_begin_unmap(struct unmap *unmap, struct pages pages)
{
	uint64_t signals;

	unmap->pages = pages;
	unmap->serial = tracker.serial;
	unmap->is_listed = tracker_overlaps(pages);
	if (!unmap->is_listed)
		return;
	signals = begin_change();
	LIST_INSERT_HEAD(&tracker.unmaps, unmap, link);
	mark_and_drain(pages);
	end_change(signals);
}

void tracker_end_unmap(struct unmap *unmap, struct pages lost, const char *why)
{
	/* Whether tracker_begin_unmap has looked all of `lost` up already. */
	bool was_checked = lost.first >= unmap->pages.first && lost.end <= unmap->pages.end;
	struct tracked_range *next;
	uint64_t signals;

	if (!unmap->is_listed && (was_checked || !tracker_overlaps(lost)))
		return;
	signals = begin_change();
	if (unmap->is_listed)
		LIST_REMOVE(unmap, link);
	mark_and_drain(lost);
	for (struct tracked_range *range = first_range(lost); range != NULL; range = next) {
		next = next_range(range, lost);
		if (range->serial > unmap->serial)
			continue;
		if (!range_lose_pages(range, lost, why))
			untrack(range);
	}
	end_change(signals);
}
