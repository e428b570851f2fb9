/* SPDX-License-Identifier: BSD-3-Clause */
/* Prefetches a cache line that is about to be written. */
#pragma once

/* A processor without prefetchw runs it as a no-op, so no compiler flag is needed. */
static inline void prefetch_for_writing(const void *line)
{
	__asm__("prefetchw %0" : : "m"(*(const char *)line));
}
