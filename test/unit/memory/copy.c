/* SPDX-License-Identifier: BSD-3-Clause */
/* Single-steps each line_copier that this processor can run, to see the order of its stores. */
#include "memory/copy.h"

#include <signal.h>
#include <string.h>
#include <x86gprintrin.h>

#include "runner.h"

#define LINE 64
#define ROOM (6UL * LINE)
#define TRAP_FLAG 0x100

static _Alignas(LINE) uint8_t source[ROOM], target[ROOM];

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

TOPIC("memory_copy", cmocka_unit_test(sse2_stores_once_and_in_order),
      cmocka_unit_test(avx_stores_once_and_in_order),
      cmocka_unit_test(avx512_stores_once_and_in_order))
