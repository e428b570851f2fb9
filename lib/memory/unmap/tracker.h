/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Which pages of the process's registered ranges have gone since they were registered. An adapter
 * pins them, so whatever is mapped there next is safe. We can't, so an access to them fails.
 *
 * hooks.c brackets each call that may take pages away. Before the call, the ranges that it
 * overlaps become `is_suspect`, and copies that are under way in them are waited for. From then on,
 * each copy in such a range is checked, and made, under the tracker's lock.
 *
 * This runs inside free() and the sanitizers' runtimes, so it calls nothing of the C library.
 */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <sys/queue.h>

#include "base/barrier.h"
#include "memory/pages.h"

/* Zeros are a range that is not tracked. */
struct tracked_range {
	atomic_bool is_suspect;
	uint64_t serial;    /* ranges are numbered in the order of their registration */
	const char *fault;  /* why pages last went, or NULL if none has */
	uint64_t *lost;	    /* a bit for each page. With a `fault`, NULL means all of them. */
	uint64_t lost_word; /* the bits of a short range */
	struct pages pages;
	struct tracker_node *node; /* while it has pages left */
};

/* One for each engine: a hazard pointer to the range that it is copying to or from. */
struct tracker_user {
	const struct tracked_range *_Atomic in_use;
	LIST_ENTRY(tracker_user) link;
};

void tracker_add_user(struct tracker_user *user);
void tracker_remove_user(struct tracker_user *user);
int tracker_add(struct tracked_range *range, struct pages pages);
void tracker_remove(struct tracked_range *range);
bool tracker_has_lost_any(const struct tracked_range *range);
/* In the child of a fork. */
void tracker_after_fork(void);

/* Before a copy. False: use tracker_lock_pages instead. */
static inline bool tracker_enter(struct tracker_user *user, const struct tracked_range *range)
{
	atomic_store_explicit(&user->in_use, range, memory_order_relaxed);
	/* Pairs with the barrier in tracker_begin_unmap: it sees us, or we see its mark. */
	barrier_light();
	return !atomic_load_explicit(&range->is_suspect, memory_order_relaxed);
}

/* After tracker_enter, whatever it returned. */
static inline void tracker_leave(struct tracker_user *user)
{
	/* Pairs with the acquire in tracker_begin_unmap. */
	atomic_store_explicit(&user->in_use, NULL, memory_order_release);
}

/* Returns why the pages can't be used; or NULL, and then they stay until tracker_unlock. */
const char *tracker_lock_pages(const struct tracked_range *range, struct pages pages);
void tracker_unlock(void);

/* A call that may take pages away. It lies on its thread's stack. */
struct unmap {
	struct pages pages;
	uint64_t serial; /* of the latest range. A later one may be in what replaces the pages. */
	bool is_listed;
	LIST_ENTRY(unmap) link;
};

bool tracker_overlaps(struct pages pages);
/* No copy touches `pages` between these two. `lost` may be any pages, or none. */
void tracker_begin_unmap(struct unmap *unmap, struct pages pages);
void tracker_end_unmap(struct unmap *unmap, struct pages lost, const char *fault);
