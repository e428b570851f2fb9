/* SPDX-License-Identifier: BSD-3-Clause */
/* Calls the allocator and the clock that a device was given. */
#pragma once

#include "uroce_base.h"
#include "uroce_times.h"

static inline void *host_alloc(const struct uroce_allocator *allocator, size_t size)
{
	return allocator->alloc(allocator->context, size);
}

static inline void host_free(const struct uroce_allocator *allocator, void *memory)
{
	allocator->free(allocator->context, memory);
}

static inline uint64_t host_now(const struct uroce_clock *clock)
{
	return clock->now(clock->context);
}

/* These two read the system's clocks, whatever clock a device has. */
uint64_t host_monotonic_ns(void);
uint64_t host_unix_ns(void);
