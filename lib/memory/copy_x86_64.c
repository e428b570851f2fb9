/* SPDX-License-Identifier: BSD-3-Clause */
/* The line copiers for SSE2, AVX and AVX-512. */
#include "memory/copy.h"

#include <immintrin.h>
#include <stdatomic.h>

#include "memory/copy_pieces.h"

#define LINE 64

line_copier *copy_lines = copy_lines_sse2;

/* This is assembly because the compiler may split, join or reorder even volatile vector moves. */
#define MOVE_WITH(instruction, size, to, from)                                                     \
	do {                                                                                       \
		typedef uint8_t piece __attribute__((vector_size(size), aligned(1), may_alias));   \
		piece value;                                                                       \
                                                                                                   \
		__asm__ volatile(instruction " %2, %1; " instruction " %1, %0"                     \
				 : "=m"(*(piece *)(to)), "=x"(value)                               \
				 : "m"(*(const piece *)(from)));                                   \
	} while (0)

#define MOVE_16(to, from) MOVE_WITH("movups", 16, to, from)
#define MOVE_32(to, from) MOVE_WITH("vmovups", 32, to, from)
#define MOVE_64(to, from) MOVE_WITH("vmovups", 64, to, from)

void copy_lines_sse2(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset)
{
	COPY_BY_VECTORS(16)
}

__attribute__((target("avx"))) void copy_lines_avx(uint8_t *to, const uint8_t *from,
						   uint32_t length, uintptr_t offset)
{
	COPY_BY_VECTORS(32)
}

#define AVX512 __attribute__((target("avx512f,avx512bw")))

/* Moves less than a line with one load and one store. The fences keep the compiler's order. */
static inline AVX512 void move_masked(uint8_t *to, const uint8_t *from, uint32_t length)
{
	__mmask64 mask = (UINT64_C(1) << length) - 1;

	atomic_signal_fence(memory_order_seq_cst);
	_mm512_mask_storeu_epi8(to, mask, _mm512_maskz_loadu_epi8(mask, from));
	atomic_signal_fence(memory_order_seq_cst);
}

AVX512 void copy_lines_avx512(uint8_t *to, const uint8_t *from, uint32_t length, uintptr_t offset)
{
	uint32_t done = -offset % LINE; /* the bytes up to the next line */

	if (done > length)
		done = length;
	if (done != 0)
		move_masked(to, from, done);
#pragma GCC unroll 4
	for (; length - done >= LINE; done += LINE)
		MOVE_64(to + done, from + done);
	if (done != length)
		move_masked(to + done, from + done, length - done);
}

void copy_select_copier(void)
{
	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx512bw"))
		copy_lines = copy_lines_avx512;
	else if (__builtin_cpu_supports("avx"))
		copy_lines = copy_lines_avx;
}
