/* SPDX-License-Identifier: BSD-3-Clause */
#include "memory/unmap/tracker.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/interval_tree.h"
#include "base/raw_syscall.h"
#include "memory/faults.h"

#define SPINS 256
#define NODES_AT_ONCE 1024

/* Never freed, since lookups go through the tree without the lock. */
struct tracker_node {
	struct interval pages;
	struct tracked_range *range;
	struct tracker_node *next_spare;
};

static struct {
	void *_Atomic owner; /* of the lock: a thread pointer */
	unsigned int depth;  /* a signal's handler may unmap memory while its thread has the lock */
	_Atomic uint64_t version; /* odd while the tree or a list may be torn */
	/* A child that no fork handler has told, as of clone(), leaves all this alone. */
	_Atomic long pid;
	_Atomic uint64_t serial;
	uint64_t forgotten_serial; /* ranges up to this one were in a tree that a fork tore */
	struct tracker_node *spare_nodes;
	struct tracker_node *unused_nodes, *unused_end;
	struct interval_tree ranges;
	LIST_HEAD(, tracker_user) users;
	LIST_HEAD(, unmap) unmaps;
} tracker;

static bool is_own_process(void)
{
	return raw_syscall(SYS_getpid, 0) == tracker.pid;
}

/* Sleeping also serves a holder of lower priority, which yielding would not. */
static void back_off(unsigned int tries)
{
	if (tries < SPINS)
		__builtin_ia32_pause();
	else
		raw_syscall(SYS_nanosleep, (long)&(struct timespec){.tv_nsec = 1000});
}

/* False in a child whose parent had the lock. */
static bool lock(void)
{
	void *self = __builtin_thread_pointer();

	for (unsigned int tries = 0;; tries++) {
		void *owner = NULL;

		if (atomic_compare_exchange_strong(&tracker.owner, &owner, self))
			return true;
		if (owner == self) {
			tracker.depth++;
			return true;
		}
		if (tries == SPINS && !is_own_process())
			return false;
		back_off(tries);
	}
}

void tracker_unlock(void)
{
	if (tracker.depth != 0)
		tracker.depth--;
	else
		atomic_store_explicit(&tracker.owner, NULL, memory_order_release);
}

/* Signals are blocked meanwhile, so no handler finds a change half made. Returns their old mask. */
static uint64_t begin_change(void)
{
	uint64_t all = UINT64_MAX;
	uint64_t old = 0;

	raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&all, (long)&old, sizeof(all));
	while (!lock())
		tracker_after_fork();
	tracker.version++;
	return old;
}

static void end_change(uint64_t signals)
{
	tracker.version++;
	tracker_unlock();
	raw_syscall(SYS_rt_sigprocmask, SIG_SETMASK, (long)&signals, 0, sizeof(signals));
}

void tracker_after_fork(void)
{
	struct tracker_user *user;

	if (is_own_process())
		return;
	if (tracker.version % 2 != 0) {
		tracker.version++;
		tracker.spare_nodes = tracker.unused_nodes = tracker.unused_end = NULL;
		RB_INIT(&tracker.ranges);
		LIST_INIT(&tracker.users);
		tracker.forgotten_serial = tracker.serial;
	}
	LIST_INIT(&tracker.unmaps);
	LIST_FOREACH (user, &tracker.users, link)
		user->in_use = NULL;
	tracker.depth = 0;
	tracker.owner = NULL;
	tracker.pid = raw_syscall(SYS_getpid, 0);
}

void tracker_add_user(struct tracker_user *user)
{
	long none = 0;
	uint64_t signals;

	atomic_compare_exchange_strong(&tracker.pid, &none, raw_syscall(SYS_getpid, 0));
	tracker_after_fork();
	signals = begin_change();
	LIST_INSERT_HEAD(&tracker.users, user, link);
	end_change(signals);
}

void tracker_remove_user(struct tracker_user *user)
{
	uint64_t signals = begin_change();
	struct tracker_user *listed;

	LIST_FOREACH (listed, &tracker.users, link)
		if (listed == user) {
			LIST_REMOVE(user, link);
			break;
		}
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

static uint64_t page_count(const struct tracked_range *range)
{
	return range->pages.end - range->pages.first;
}

/* The part of `pages` in the range, counted from the range's first page. */
static struct pages indices_of(const struct tracked_range *range, struct pages pages)
{
	struct pages part = pages_in_both(pages, range->pages);

	return (struct pages){part.first - range->pages.first, part.end - range->pages.first};
}

static long bitmap_size(const struct tracked_range *range)
{
	return (page_count(range) + 63) / 64 * sizeof(*range->lost);
}

/* These three return NULL if there is no memory. */
static void *map_zeros(long size)
{
	long memory = raw_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	return memory < 0 ? NULL : (void *)memory;
}

static uint64_t *make_bitmap(struct tracked_range *range)
{
	return page_count(range) <= 64 ? &range->lost_word : map_zeros(bitmap_size(range));
}

static struct tracker_node *take_node(void)
{
	struct tracker_node *node = tracker.spare_nodes;

	if (node != NULL) {
		tracker.spare_nodes = node->next_spare;
		return node;
	}
	if (tracker.unused_nodes == tracker.unused_end) {
		node = map_zeros(NODES_AT_ONCE * sizeof(*node));
		if (node == NULL)
			return NULL;
		tracker.unused_nodes = node;
		tracker.unused_end = node + NODES_AT_ONCE;
	}
	return tracker.unused_nodes++;
}

static void take_out(struct tracked_range *range)
{
	if (range->node != NULL && range->serial > tracker.forgotten_serial) {
		interval_remove(&tracker.ranges, &range->node->pages);
		range->node->next_spare = tracker.spare_nodes;
		tracker.spare_nodes = range->node;
	}
	range->node = NULL;
	if (range->lost != NULL && range->lost != &range->lost_word)
		raw_syscall(SYS_munmap, (long)range->lost, bitmap_size(range));
	range->lost = NULL;
}

int tracker_add(struct tracked_range *range, struct pages pages)
{
	uint64_t signals = begin_change();
	struct tracker_node *node = take_node();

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

	take_out(range);
	end_change(signals);
}

bool tracker_has_lost_any(const struct tracked_range *range)
{
	return __atomic_load_n(&range->fault, __ATOMIC_RELAXED) != NULL;
}

/* Whether any of those pages of the range is lost or, with `is_lost` false, any is not. */
static bool has_page(const struct tracked_range *range, struct pages pages, bool is_lost)
{
	struct pages indices = indices_of(range, pages);

	if (range->lost == NULL)
		return (range->fault != NULL) == is_lost;
	FOR_EACH_WORD (index, indices.first, indices.end) {
		uint64_t word = range->lost[index / 64];

		if ((is_lost ? word : ~word) & word_mask(index, indices.end))
			return true;
	}
	return false;
}

static const char *find_fault(const struct tracked_range *range, struct pages pages)
{
	const struct unmap *unmap;

	if (has_page(range, pages, true))
		return range->fault;
	LIST_FOREACH (unmap, &tracker.unmaps, link)
		if (range->serial <= unmap->serial &&
		    !pages_are_empty(pages_in_both(pages, unmap->pages)))
			return FAULT_STALE;
	return NULL;
}

const char *tracker_lock_pages(const struct tracked_range *range, struct pages pages)
{
	const char *fault;

	while (!lock())
		tracker_after_fork();
	fault = find_fault(range, pages);
	if (fault != NULL)
		tracker_unlock();
	return fault;
}

/*
 * Every mmap, munmap and madvise of the process pays for this. It takes no lock, because a signal's
 * handler may park its thread here, as a garbage collector's does, and signals cost time to block.
 */
static bool may_overlap(struct pages pages)
{
	uint64_t version = tracker.version;

	if (version % 2 != 0 || interval_overlaps_any(&tracker.ranges, pages.first, pages.end))
		return true;
	/* With the version's own ordering, this makes a sequence lock. */
	atomic_thread_fence(memory_order_acquire);
	return tracker.version != version;
}

bool tracker_overlaps(struct pages pages)
{
	struct tracked_range *range;
	uint64_t signals;

	if (pages_are_empty(pages) || !may_overlap(pages) || !is_own_process())
		return false;
	signals = begin_change();
	range = first_range(pages);
	while (range != NULL && !has_page(range, pages, false))
		range = next_range(range, pages);
	end_change(signals);
	return range != NULL;
}

/* Under the lock. Afterwards, every copy in a range that overlaps `pages` takes the lock. */
static void suspect(struct pages pages)
{
	const struct tracker_user *user;
	bool is_news = false;

	for (struct tracked_range *range = first_range(pages); range != NULL;
	     range = next_range(range, pages))
		is_news |= !atomic_exchange(&range->is_suspect, true);
	if (!is_news)
		return;
	barrier_heavy();
	LIST_FOREACH (user, &tracker.users, link) {
		const struct tracked_range *in_use;

		/* A range is removed before it is freed, and that waits for our lock. */
		for (unsigned int tries = 0;
		     (in_use = atomic_load_explicit(&user->in_use, memory_order_acquire)) != NULL &&
		     in_use->is_suspect;
		     tries++)
			back_off(tries);
	}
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
	suspect(pages);
	end_change(signals);
}

static void lose(struct tracked_range *range, struct pages pages, const char *fault)
{
	struct pages indices = indices_of(range, pages);
	bool is_all = indices.end - indices.first == page_count(range);

	if (!is_all && range->lost == NULL)
		range->lost = make_bitmap(range);
	__atomic_store_n(&range->fault, fault, __ATOMIC_RELAXED);
	/* Without a bitmap, it loses all its pages. */
	if (is_all || range->lost == NULL) {
		take_out(range);
		return;
	}
	FOR_EACH_WORD (index, indices.first, indices.end)
		range->lost[index / 64] |= word_mask(index, indices.end);
}

void tracker_end_unmap(struct unmap *unmap, struct pages lost, const char *fault)
{
	bool is_foreseen = lost.first >= unmap->pages.first && lost.end <= unmap->pages.end;
	uint64_t signals;

	if (!unmap->is_listed && (is_foreseen || !tracker_overlaps(lost)))
		return;
	signals = begin_change();
	if (unmap->is_listed)
		LIST_REMOVE(unmap, link);
	suspect(lost);
	for (struct tracked_range *range = first_range(lost), *next; range != NULL; range = next) {
		next = next_range(range, lost);
		if (range->serial <= unmap->serial)
			lose(range, lost, fault);
	}
	end_change(signals);
}
