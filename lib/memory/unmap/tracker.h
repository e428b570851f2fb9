/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The tracker knows which pages of the process's registered ranges have gone since they were
 * registered. An adapter pins those pages, so whatever is mapped there next is safe from it. We
 * can't pin, so an access to a page that has gone must fail.
 *
 * The hooks bracket each system call that may take pages away. Before the call, the tracker marks
 * the ranges that it overlaps, and waits for the copies that are under way in them. From then on,
 * each copy in a marked range is checked, and made, under the tracker's lock.
 *
 * This code runs inside free() and the sanitizers' runtimes, so it calls nothing of the C library.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <sys/queue.h>

#include "base/barrier.h"
#include "memory/pages.h"

/* The pages of an ordinary region. A zeroed range is not tracked. */
struct tracked_range {
	atomic_bool is_marked; /* a call has overlapped the range, so copies take the lock */
	uint64_t serial;       /* ranges are numbered in the order of their registration */
	const char *why;       /* why pages last went, or NULL if none has */
	uint64_t *lost;	       /* a bit for each page. Once `why` is set, NULL means all. */
	uint64_t lost_word;    /* where `lost` points for a range of up to 64 pages */
	struct pages pages;
	struct tracker_node *node; /* NULL once no page is left */
};

/* An engine's hazard pointer: the range that the engine is copying to or from, or NULL. */
struct tracker_hazard {
	const struct tracked_range *_Atomic in_use;
	struct grant *grant; /* through which other processes copy too, or NULL */
	LIST_ENTRY(tracker_hazard) link;
};

void tracker_add_hazard(struct tracker_hazard *hazard);
void tracker_remove_hazard(struct tracker_hazard *hazard);
void tracker_set_grant(struct tracker_hazard *hazard, struct grant *grant);
/* Returns 0 or -ENOMEM. */
int tracker_add(struct tracked_range *range, struct pages pages);
void tracker_remove(struct tracked_range *range);
bool tracker_has_lost_any(const struct tracked_range *range);
/* Takes the tracker over in the child of a fork. In its own process, this does nothing. */
void tracker_atfork_child(void);

/* Returns false if the range is marked. The copy must then be made under tracker_lock_pages. */
static inline bool tracker_begin_copy(struct tracker_hazard *hazard,
				      const struct tracked_range *range)
{
	atomic_store_explicit(&hazard->in_use, range, memory_order_relaxed);
	/*
	 * Orders the two relaxed accesses, and pairs with barrier_heavy in mark_and_drain: either
	 * that sees our hazard pointer, or we see its mark.
	 */
	barrier_light();
	return !atomic_load_explicit(&range->is_marked, memory_order_relaxed);
}

/* Call this after tracker_begin_copy, whatever that returned. */
static inline void tracker_end_copy(struct tracker_hazard *hazard)
{
	/* Pairs with the acquire in is_copying_in_marked_range. */
	atomic_store_explicit(&hazard->in_use, NULL, memory_order_release);
}

/* Returns why `pages` can't be used. Or it returns NULL, and they stay until tracker_unlock. */
const char *tracker_lock_pages(const struct tracked_range *range, struct pages pages);
void tracker_unlock(void);

/* A system call under way that may take pages away. It lies on the calling thread's stack. */
struct unmap {
	struct pages pages;
	/* The latest range's serial. A later range may lie in what replaces the pages. */
	uint64_t serial;
	bool is_listed; /* the call overlaps a range, so the tracker has it in its list */
	LIST_ENTRY(unmap) link;
};

/* Whether any of `pages` is in a tracked range, and not lost yet. */
bool tracker_overlaps(struct pages pages);
/* No copy touches `pages` from here until tracker_end_unmap. */
void tracker_begin_unmap(struct unmap *unmap, struct pages pages);
/* The ranges lose `lost`, for the reason `why`. `lost` may be any pages, or none. */
void tracker_end_unmap(struct unmap *unmap, struct pages lost, const char *why);
