/* SPDX-License-Identifier: BSD-3-Clause */
/* The default allocator and clock, over the C library. */
#include "base/host.h"

#include <stdlib.h>
#include <time.h>

#include <rte_common.h>

/*
 * Only calloc leaves the pages of a large table untouched, so this aligns calloc's block by hand.
 * The word before the result keeps the block's address, for libc_free.
 */
static void *libc_alloc(void *context, size_t size)
{
	char *block = calloc(1, size + RTE_CACHE_LINE_SIZE);
	void **memory;

	if (block == NULL)
		return NULL;
	memory = (void **)(block + RTE_CACHE_LINE_SIZE - (uintptr_t)block % RTE_CACHE_LINE_SIZE);
	memory[-1] = block;
	return memory;
}

static void libc_free(void *context, void *memory)
{
	if (memory != NULL)
		free(((void **)memory)[-1]);
}

static uint64_t read_clock(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * NS_PER_SECOND + now.tv_nsec;
}

uint64_t host_monotonic_ns(void)
{
	return read_clock(CLOCK_MONOTONIC);
}

uint64_t host_unix_ns(void)
{
	return read_clock(CLOCK_REALTIME);
}

static uint64_t monotonic_now(void *context)
{
	return host_monotonic_ns();
}

const struct uroce_allocator uroce_libc_allocator = {.alloc = libc_alloc, .free = libc_free};
const struct uroce_clock uroce_monotonic_clock = {.now = monotonic_now};
