/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The uffd monitor: a thread that reads the process's one userfaultfd, on which the kernel reports
 * that watched pages were unmapped, moved or discarded.
 *
 * A thread that unmaps watched memory blocks until the monitor has read the event. Any call of
 * malloc or free may be such a thread, or wait for one. So nothing may allocate under the monitor's
 * lock.
 */
#pragma once

#include <stdatomic.h>
#include <sys/queue.h>

#include "memory/pages.h"

/* A subscription to the loss of any of `pages`. */
struct uffd_watch {
	struct pages pages;
	/* Runs under the monitor's lock, with the part of `pages` that has gone. */
	void (*lost)(struct uffd_watch *watch, struct pages pages);
	LIST_ENTRY(uffd_watch) link;
};

/*
 * The phase is odd from before the monitor reads events until it has handled them. munmap can
 * return as soon as its event is read, so in an odd phase a page map may still show pages that have
 * gone.
 */
extern _Atomic uint64_t uffd_monitor_phase;

static inline bool uffd_monitor_is_pending(void)
{
	/* Pairs with the increments in monitor_main. */
	return atomic_load_explicit(&uffd_monitor_phase, memory_order_acquire) & 1;
}

/*
 * Waits briefly, on an engine, for a pending phase to end. Returns false if it has not ended. The
 * caller keeps `*stuck_phase`, so that it waits only once for a monitor that is stuck.
 */
bool uffd_monitor_catch_up(uint64_t *stuck_phase);

/* Returns why this kernel or process can't have on-demand paging, or NULL if it can. */
const char *uffd_monitor_unsupported_reason(void);
/* The monitor runs, and has its descriptors, from the first get until the last put. */
int uffd_monitor_get(void);
void uffd_monitor_put(void);
/* Whether the kernel can watch mappings of ordinary files too. */
bool uffd_monitor_supports_files(void);

/* Takes the monitor's lock, once the events of all calls that have returned are handled. */
void uffd_monitor_lock(void);
void uffd_monitor_unlock(void);
/* Callers of these two hold the monitor's lock. */
void uffd_monitor_add_watch(struct uffd_watch *watch);
void uffd_monitor_remove_watch(struct uffd_watch *watch);

/*
 * Registers the mapping that contains `page` with the userfaultfd, and sets `*end` to the mapping's
 * end. The whole mapping is registered: a part would split it, and mremap can't move a range that
 * spans two mappings. Returns NULL, or a text that follows "key K" in a sentence.
 */
const char *uffd_monitor_register(uint64_t page, uint64_t *end);
