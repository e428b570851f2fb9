/* SPDX-License-Identifier: BSD-3-Clause */
/* What the tracker's files share: its lock, and each range's bitmap of lost pages. */
#pragma once

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/raw_syscall.h"
#include "memory/unmap/tracker.h"

/* tracker_lock.c */

#define TRACKER_SPINS_BEFORE_SLEEP 256

/* Takes the lock. Returns false instead in the child of a fork whose parent held the lock. */
bool tracker_lock_unless_forked(void);
/* Gives the lock to this process, unless a process has it already. */
void tracker_lock_init(void);
/* Frees the lock and gives it to this process, in the child of a fork. */
void tracker_lock_reset(void);
/* False in a child until tracker_atfork_child has run there, which clone() does not cause. */
bool tracker_is_own_process(void);
/* One step of a busy wait. `tries` counts the steps so far. */
void tracker_back_off(unsigned int tries);

/* lost_pages.c. Callers hold the lock, and `pages` overlaps the range. */

/* Whether any of `pages` is lost to the range or, with `is_lost` false, any is still there. */
bool range_has_page(const struct tracked_range *range, struct pages pages, bool is_lost);
/* Records that `pages` have gone. Returns false if the range has lost all its pages at once. */
bool range_lose_pages(struct tracked_range *range, struct pages pages, const char *why);
void range_free_bitmap(struct tracked_range *range);

/* The tracker's only source of memory, since it may run inside malloc. NULL: out of memory. */
static inline void *tracker_map_zeros(long size)
{
	long memory = raw_syscall(SYS_mmap, 0, size, PROT_READ | PROT_WRITE,
				  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);

	return memory < 0 ? NULL : (void *)memory;
}
