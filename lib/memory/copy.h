/* SPDX-License-Identifier: BSD-3-Clause */
/* Ordered copies to and from registered memory, which the program may be using meanwhile. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

/*
 * A line_copier copies as an adapter does: it loads and stores each byte once, in rising order.
 * memcpy may move bytes in any order, twice, or across two cache lines at once.
 *
 * `offset` is the address on the registered side, or just its offset in a cache line. No access on
 * that side crosses a line, and each is as wide as the processor allows: with AVX-512, a whole
 * line.
 *
 * Without STORES_KEEP_ORDER, other processors would see that order only after a fence for each
 * store. There a copy only comes after earlier copies, and its last word after its other bytes.
 */
typedef void line_copier(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset);

/* The best copier for this processor, once copy_select_copier has run. */
extern line_copier *copy_lines;
void copy_select_copier(void);

#ifdef __x86_64__
/* The copiers themselves, for tests. Each needs its instruction set. */
line_copier copy_lines_sse2, copy_lines_avx, copy_lines_avx512;
#endif

/* The size of the widest aligned word, of 8 bytes at most, that ends `length` bytes at `offset`. */
static inline uint32_t copy_last_word_size(uintptr_t offset, uint32_t length)
{
	uint32_t size = 1U << __builtin_ctzl((offset + length) | 8);

	while (size > length)
		size /= 2;
	return size;
}

/*
 * Gives a copier that keeps no order the one described above. The fences pair with the acquire load
 * with which a program polls the last word.
 */
static inline void copy_last_word_last(line_copier *unordered, uint8_t *to, const uint8_t *from,
				       uint32_t length, uintptr_t offset)
{
	uint32_t body = length - copy_last_word_size(offset, length);

	atomic_thread_fence(memory_order_acq_rel); /* after earlier copies */
	if (body != 0) {
		unordered(to, from, body, offset);
		atomic_thread_fence(memory_order_acq_rel); /* before the last word */
	}
	unordered(to + body, from + body, length - body, offset + body);
}
