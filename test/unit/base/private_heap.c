/* SPDX-License-Identifier: BSD-3-Clause */
/* The private heap's blocks: their size, their contents and their reuse. */
#include "base/private_heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "runner.h"

static bool holds_only(const uint8_t *bytes, size_t size, uint8_t byte)
{
	return size == 0 || (bytes[0] == byte && memcmp(bytes, bytes + 1, size - 1) == 0);
}

static void blocks_are_zeros_and_never_overlap(void **state)
{
	static struct {
		uint8_t *bytes;
		size_t size;
	} blocks[200];
	uint64_t seed = 1;

	for (unsigned int step = 0; step < 20000; step++) {
		unsigned int i = random_below(&seed, COUNT_OF(blocks));
		/* Around each power of two, where the classes meet. */
		size_t size = (UINT64_C(1) << random_below(&seed, 19)) + random_below(&seed, 64);

		runner_case("step %u", step);
		if (blocks[i].bytes != NULL) {
			assert_true(holds_only(blocks[i].bytes, blocks[i].size, i + 1));
			assert_true(private_heap_free(blocks[i].bytes));
		}
		size -= size < 32 ? 1 : 32;
		assert_non_null(blocks[i].bytes = private_heap_alloc(size));
		blocks[i].size = private_heap_size_of(blocks[i].bytes);
		assert_int_equal((uintptr_t)blocks[i].bytes % 16, 0);
		assert_true(blocks[i].size >= size);
		assert_true(holds_only(blocks[i].bytes, blocks[i].size, 0));
		memset(blocks[i].bytes, i + 1, blocks[i].size);
	}
}

static void small_block_is_used_again_and_a_large_one_unmapped(void **state)
{
	char *small = private_heap_alloc(1000);
	char *large = private_heap_alloc(1 << 20);

	assert_true(private_heap_free(small) && private_heap_free(large));
	assert_ptr_equal(private_heap_alloc(1000), small);
	assert_int_equal(msync(large - (uintptr_t)large % PAGE, PAGE, MS_ASYNC), -1);
}

static void other_memory_is_left_alone(void **state)
{
	void *other = calloc(1, 100);

	assert_int_equal(private_heap_size_of(other), 0);
	assert_false(private_heap_free(other));
	free(other);
	assert_null(private_heap_alloc(SIZE_MAX));
	assert_null(private_heap_alloc(PTRDIFF_MAX));
}

TOPIC("base_private_heap", cmocka_unit_test(blocks_are_zeros_and_never_overlap),
      cmocka_unit_test(small_block_is_used_again_and_a_large_one_unmapped),
      cmocka_unit_test(other_memory_is_left_alone))
