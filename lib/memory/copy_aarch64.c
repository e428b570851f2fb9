/* SPDX-License-Identifier: BSD-3-Clause */
/* The line copier for arm64. */
#include "memory/copy.h"

#include <stdatomic.h>

#include "memory/copy_pieces.h"

/* This is assembly because the compiler may split a vector move, or call memcpy for the loop. */
#define MOVE_16(to, from)                                                                          \
	do {                                                                                       \
		typedef uint8_t piece __attribute__((vector_size(16), aligned(1), may_alias));     \
		piece value;                                                                       \
                                                                                                   \
		__asm__ volatile("ldr %q1, %2; str %q1, %0"                                        \
				 : "=m"(*(piece *)(to)), "=w"(value)                               \
				 : "m"(*(const piece *)(from)));                                   \
	} while (0)

static void copy_unordered(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset)
{
	COPY_BY_VECTORS(16)
}

/* The fences pair with the acquire load with which a program polls the last word. */
static void copy_lines_neon(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset)
{
	uint32_t body = length - copy_last_word_size(offset, length);

	atomic_thread_fence(memory_order_acq_rel);
	if (body != 0) {
		copy_unordered(to, from, body, offset);
		atomic_thread_fence(memory_order_acq_rel);
	}
	copy_unordered(to + body, from + body, length - body, offset + body);
}

line_copier *copy_lines = copy_lines_neon;

/* Every arm64 processor has these vectors. */
void copy_select_copier(void)
{
}
