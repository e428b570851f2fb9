/* SPDX-License-Identifier: BSD-3-Clause */
#pragma once

#include <stdint.h>

/*
 * Copies as an adapter does, where memcpy may take bytes in any order, twice, or across two lines.
 * Each byte is loaded and stored once, in rising order. `offset` is the registered side's address,
 * or its place in a cache line. No access on that side crosses a line, and each is as wide as the
 * processor allows: with AVX-512, the whole line.
 */
typedef void line_copier(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset);

extern line_copier *copy_lines;
/* Before the first copy. */
void copy_prepare(void);

/* The processor must have the instructions. */
line_copier copy_lines_sse2, copy_lines_avx, copy_lines_avx512;
