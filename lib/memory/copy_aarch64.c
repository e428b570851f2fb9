/* SPDX-License-Identifier: BSD-3-Clause */
/* The line copier for arm64. */
#include "memory/copy.h"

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

static void copy_lines_neon(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset)
{
	copy_last_word_last(copy_unordered, to, from, length, offset);
}

line_copier *copy_lines = copy_lines_neon;

/* Every arm64 processor has these vectors. */
void copy_select_copier(void)
{
}
