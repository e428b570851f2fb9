/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

/* Processors without the instruction take it as a no-op, so it needs no compiler flag. */
static inline void prefetch_for_writing(const void *line)
{
	__asm__("prefetchw %0" : : "m"(*(const char *)line));
}
