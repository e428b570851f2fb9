/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A heap that shares no lock with the program's, and whose system calls no hook on malloc, free or
 * munmap sees. MPI libraries take a lock in such hooks, and make verbs calls under that lock. So a
 * thread that ran such a hook while it held the engine lock would deadlock. Safe from any thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Returns zeroed memory, aligned as by malloc, or NULL. */
void *private_heap_alloc(size_t size);
/* Returns the usable size of `memory`, or 0 if `memory` is not from this heap. */
size_t private_heap_size_of(const void *memory);
/* Returns false, and does nothing, if `memory` is not from this heap. */
bool private_heap_free(void *memory);

/* Hold the heap's lock across a fork, so that the child finds the heap whole. */
void private_heap_lock(void);
void private_heap_unlock(void);
