/* SPDX-License-Identifier: BSD-3-Clause */
/* Prefetches a cache line that is about to be written. */
#pragma once

/* The step from one prefetch to the next. DPDK's line is 128 bytes on arm64, where most have 64. */
#define PREFETCH_LINE 64U

static inline void prefetch_for_writing(const void *line)
{
#ifdef __x86_64__
	/* A processor without prefetchw runs it as a no-op, so no compiler flag is needed. */
	__asm__("prefetchw %0" : : "m"(*(const char *)line));
#else
	__builtin_prefetch(line, 1);
#endif
}
