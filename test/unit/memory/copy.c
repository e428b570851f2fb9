/* SPDX-License-Identifier: BSD-3-Clause */
/* Checks each line_copier that this processor can run, and watches the order of its stores. */
#include "memory/copy.h"

#include <signal.h>
#include <string.h>
#include <sys/mman.h>

#include "memory/guard.h"
#include "runner.h"

#define LINE 64
#define ROOM (6UL * LINE)

static _Alignas(LINE) uint8_t source[ROOM], target[ROOM];

static void check_bytes(line_copier *copy)
{
	for (uint32_t i = 0; i < ROOM; i++)
		source[i] = i % 255 + 1;
	for (uint32_t offset = 0; offset < LINE; offset++)
		for (uint32_t length = 0; length < 4 * LINE; length++) {
			uint8_t expected[ROOM] = {0};

			memcpy(expected + 3, source + offset, length);
			copy(target + 3, source + offset, length, offset);
			assert_memory_equal(target, expected, ROOM);
			memset(target, 0, ROOM);
		}
}

static void last_word_is_aligned_and_within_the_bytes(void **state)
{
	static const struct {
		uint32_t offset, length, size;
	} rows[] = {
		{0, 0, 0},    {0, 1, 1}, {0, 8, 8}, {0, 12, 4}, {0, 14, 2},
		{0, 4096, 8}, {1, 8, 1}, {1, 7, 4}, {6, 2, 2},	{7, 9, 8},
	};

	FOR_EACH (row, rows)
		assert_int_equal(copy_last_word_size(row->offset, row->length), row->size);
}

#ifdef __x86_64__
#include <x86gprintrin.h>

#define TRAP_FLAG 0x100

static struct {
	uint32_t first;
	uint32_t next; /* the bytes before this index were stored, and on_step has cleared them */
	uint32_t widest;
	bool is_wrong;
} stores;

/* Runs after each instruction. The bytes that it stored must come next, and lie in one line. */
__attribute__((no_sanitize("address", "thread", "undefined"))) static void on_step(int signal)
{
	uint32_t first = stores.next;

	while (stores.next < ROOM && target[stores.next] != 0) {
		stores.is_wrong |= target[stores.next] != source[stores.next - stores.first + 1];
		target[stores.next++] = 0;
	}
	for (uint32_t i = 0; i < ROOM; i++)
		stores.is_wrong |= target[i] != 0;
	if (stores.next == first)
		return;
	stores.is_wrong |= first / LINE != (stores.next - 1) / LINE;
	if (stores.next - first > stores.widest)
		stores.widest = stores.next - first;
}

static void check_copier(line_copier *copy, uint32_t width)
{
	static const uint32_t lengths[] = {0, 1, 7, 8, 31, 64, 65, 200};

	check_bytes(copy);

	signal(SIGTRAP, on_step);
	for (uint32_t offset = 0; offset < LINE; offset += offset < 2 ? 1 : 14)
		FOR_EACH (length, lengths) {
			runner_case("%u bytes at %u", *length, offset);
			stores = (typeof(stores)){.first = offset, .next = offset};
			__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() | TRAP_FLAG);
			copy(target + offset, source + 1, *length, offset);
			__builtin_ia32_writeeflags_u64(__builtin_ia32_readeflags_u64() &
						       ~TRAP_FLAG);
			assert_false(stores.is_wrong);
			assert_int_equal(stores.next, offset + *length);
			if (*length == 200)
				assert_int_equal(stores.widest, width);
			if (*length == 8 && offset % 8 == 0)
				assert_int_equal(stores.widest, 8);
		}
	signal(SIGTRAP, SIG_DFL);
}

static void sse2_stores_once_and_in_order(void **state)
{
	check_copier(copy_lines_sse2, 16);
}

static void avx_stores_once_and_in_order(void **state)
{
	if (!__builtin_cpu_supports("avx"))
		skip_because("this processor has no AVX");
	check_copier(copy_lines_avx, 32);
}

static void avx512_stores_once_and_in_order(void **state)
{
	if (!__builtin_cpu_supports("avx512bw"))
		skip_because("this processor has no AVX-512");
	check_copier(copy_lines_avx512, 64);
}

TOPIC("memory_copy", cmocka_unit_test(last_word_is_aligned_and_within_the_bytes),
      cmocka_unit_test(sse2_stores_once_and_in_order),
      cmocka_unit_test(avx_stores_once_and_in_order),
      cmocka_unit_test(avx512_stores_once_and_in_order))
#else
static void neon_copies_every_length_at_every_offset(void **state)
{
	check_bytes(copy_lines);
}

/* A program can't single-step itself here, so a fault stops the copy at its last word. */
static void neon_stores_the_last_word_last(void **state)
{
	uint8_t *pages =
		mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *last_word = pages + PAGE;

	assert_ptr_not_equal(pages, MAP_FAILED);
	assert_int_equal(mprotect(last_word, PAGE, PROT_NONE), 0);
	guard_install();
	for (uint32_t before = 0; before <= 2 * LINE; before++) {
		memset(pages, 0, PAGE);
		memset(source, 1, ROOM);
		assert_non_null(guard_store(last_word - before, source, before + 8));
		assert_memory_equal(last_word - before, source, before);
	}
	munmap(pages, 2 * PAGE);
}

TOPIC("memory_copy", cmocka_unit_test(last_word_is_aligned_and_within_the_bytes),
      cmocka_unit_test(neon_copies_every_length_at_every_offset),
      cmocka_unit_test(neon_stores_the_last_word_last))
#endif
