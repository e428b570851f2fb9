/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * Hears from the kernel, through the process's one userfaultfd, when watched pages go away.
 *
 * A thread that unmaps watched memory waits until the watcher has read the notice, and any call
 * of malloc or free may be such a thread, or wait for one. So nothing allocates under its lock.
 */
#pragma once

#include <sys/queue.h>

#include "memory/paging/page_map.h"

#define FAULT_NO_MEMORY "can't be served: out of memory"

struct watch {
	struct pages pages;
	/* Called under the lock, with the part of `pages` that went. */
	void (*lost)(struct watch *watch, struct pages pages);
	LIST_ENTRY(watch) link;
};

/* Odd while a notice may have been read and not yet acted on; its cause may have returned. */
extern _Atomic uint64_t uffd_monitor_phase;

static inline bool uffd_monitor_is_pending(void)
{
	/* Pairs with the watcher's own changes of it. */
	return atomic_load_explicit(&uffd_monitor_phase, memory_order_acquire) & 1;
}

/*
 * For an engine: waits a moment for every notice whose cause has returned. Returns whether they
 * were acted on. `given_up` is the caller's, so that it waits only once for a watcher that is
 * stuck.
 */
bool watcher_catch_up(uint64_t *given_up);

/* NULL if the kernel lets us watch; otherwise why not. */
const char *watcher_obstacle(void);
/* It runs, and has its descriptors, from the first get until the last put. */
int watcher_get(void);
void watcher_put(void);
/* Whether the kernel can watch mappings of ordinary files too. */
bool watcher_covers_files(void);

/* Takes the lock, after every notice whose cause has returned. */
void uffd_monitor_lock(void);
void uffd_monitor_unlock(void);
/* Under the lock. */
void watcher_add(struct watch *watch);
void watcher_remove(struct watch *watch);

/*
 * Has the kernel watch the mapping that holds `page`, and gives its end. All of it, since watching
 * a part would split it, and mremap takes only whole ones. Returns NULL, or why it can't.
 */
const char *watcher_cover(uint64_t page, uint64_t *end);
