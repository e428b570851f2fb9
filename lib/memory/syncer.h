/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The syncer: a device's threads that call msync for persistent flushes. A disk may take seconds,
 * so neither an engine nor the pager waits for one.
 */
#pragma once

#include "memory/memory.h"

struct sync_range {
	uintptr_t start;
	uint64_t length;
	bool is_on_demand; /* registration has not checked its mappings */
};

/* One call of msync. Its submitter owns it, and polls it with sync_is_done. */
struct sync {
	struct sync_range range;
	int error; /* result: that of sync_check_mappings or of msync, or 0 */
	atomic_bool is_done;
	TAILQ_ENTRY(sync) link;
};

/* -EINVAL: a part of the range is no shared mapping of a file, so msync would not write it. */
int sync_check_mappings(uintptr_t start, uint64_t length);

/* Starts the threads, unless they run already. */
int syncer_start(struct memory *memory);
/* Waits for the calls that are under way. */
void syncer_stop(struct memory *memory);
/* Whether every sync that was submitted is done or cancelled. */
bool syncer_is_idle(const struct memory *memory);

void sync_submit(struct memory *memory, struct sync *sync, struct sync_range range);
/* Takes a submitted sync back, done or not. This does not wait for the disk. */
void sync_cancel(struct memory *memory, struct sync *sync);

static inline bool sync_is_done(const struct sync *sync)
{
	/* Pairs with the release in finish. */
	return atomic_load_explicit(&sync->is_done, memory_order_acquire);
}
