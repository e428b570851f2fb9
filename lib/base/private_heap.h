/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A heap that shares no lock with the program's, and whose system calls no hook on malloc, free or
 * munmap sees. MPI libraries take a lock in such hooks, and make verbs calls under that lock, so a
 * thread that called them while it held the engine would deadlock. Safe from any thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Zeros, aligned as by malloc; or NULL. */
void *private_heap_alloc(size_t size);
/* The bytes that `memory` has room for, or 0 if it is not from this heap. */
size_t private_heap_size_of(const void *memory);
/* False, and nothing happens, if `memory` is not from this heap. */
bool private_heap_free(void *memory);

/* Around a fork. */
void private_heap_lock(void);
void private_heap_unlock(void);
