/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include "uroce_base.h"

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

#define NS_PER_US UINT64_C(1000)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

/* These two are the system's, whatever clock a device has. */
uint64_t host_monotonic_ns(void);
uint64_t host_unix_ns(void);
