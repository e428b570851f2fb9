/* SPDX-License-Identifier: BSD-3-Clause */
/* The page map of an on-demand region: its bits, its depth and its allocations. */
#include <errno.h>
#include <string.h>

#include "heap.h"
#include "memory/paging/page_map.h"
#include "runner.h"

/* The region's first page, which is not on the edge of a word or a leaf. */
#define BASE UINT64_C(0x7f0000123)
#define PAGES(first, end) ((struct pages){BASE + (first), BASE + (end)})

static struct heap heap;
static struct page_map map;

static int setup(void **state)
{
	heap_init(&heap);
	map = (struct page_map){.allocator = &heap.allocator};
	return 0;
}

static int teardown(void **state)
{
	page_map_fini(&map);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

static void reset_map(uint64_t pages)
{
	teardown(NULL);
	page_map_init(&map, PAGES(0, pages), &heap.allocator);
}

static uint64_t map_pages(struct pages pages, bool write)
{
	assert_int_equal(page_map_reserve(&map, pages), 0);
	return page_map_set(&map, pages, write);
}

static void bytes_give_the_pages_that_they_touch(void **state)
{
	const uint64_t last = UINT64_MAX / PAGE;
	const uint64_t rows[][4] = {
		{0, 1, 0, 1},	     {PAGE - 1, 2, 0, 2},	   {PAGE, PAGE, 1, 2},
		{PAGE + 1, 0, 1, 1}, {0, UINT64_MAX, 0, last + 1}, {UINT64_MAX, 1, last, last + 1},
	};

	FOR_EACH (row, rows) {
		assert_int_equal(pages_of((*row)[0], (*row)[1]).first, (*row)[2]);
		assert_int_equal(pages_of((*row)[0], (*row)[1]).end, (*row)[3]);
	}
}

static void looking_and_clearing_allocate_nothing(void **state)
{
	const uint64_t size = UINT64_C(1) << 52;

	reset_map(size);
	assert_false(page_map_has(&map, BASE + size - 1, false));
	assert_int_equal(page_map_first_missing(&map, PAGES(77, size), false), BASE + 77);
	assert_int_equal(page_map_clear(&map, PAGES(0, size)), 0);
	assert_int_equal(heap.allocations, 0);
}

static void writing_is_a_right_on_top_of_being_mapped(void **state)
{
	reset_map(100);
	assert_int_equal(map_pages(PAGES(0, 10), false), 10);
	assert_int_equal(page_map_first_missing(&map, PAGES(0, 10), true), BASE);
	assert_int_equal(map_pages(PAGES(0, 12), true), 2);
	assert_int_equal(map_pages(PAGES(0, 12), false), 0);
	assert_int_equal(page_map_first_missing(&map, PAGES(0, 100), true), BASE + 12);
	assert_int_equal(page_map_clear(&map, PAGES(5, 100)), 7);
	assert_int_equal(map_pages(PAGES(5, 6), false), 1);
	assert_false(page_map_has(&map, BASE + 5, true));
}

static void first_and_last_page_are_apart_at_every_depth(void **state)
{
	for (unsigned int bits = 1; bits <= 52; bits++)
		for (uint64_t size = UINT64_C(1) << bits; size <= (UINT64_C(1) << bits) + 1;
		     size++) {
			runner_case("%u bits", bits);
			reset_map(size);
			assert_int_equal(map_pages(PAGES(size - 1, size), true), 1);
			/* One path from the root. */
			assert_int_equal(heap.blocks, map.levels + 1);
			assert_false(page_map_has(&map, BASE, false));
			assert_int_equal(map_pages(PAGES(0, 1), true), 1);
			assert_int_equal(page_map_clear(&map, PAGES(0, size)), 2);
		}
}

static void failed_allocation_can_be_tried_again(void **state)
{
	/* The root, and a branch and a leaf on each side of the edge. */
	const struct pages pages = PAGES((1 << 20) - 1, (1 << 20) + 1);

	for (unsigned int nth = 1; nth <= 5; nth++) {
		reset_map(1 << 28);
		heap.fail_at = heap.allocations + nth;
		assert_int_equal(page_map_reserve(&map, pages), -ENOMEM);
		assert_int_equal(map_pages(pages, true), 2);
		assert_int_equal(heap.blocks, 5);
	}
}

#define MODEL_PAGES (3 * LEAF_PAGES)
/* The model lies across the edge between two branches. */
#define MODEL_START ((UINT64_C(1) << 20) - 5000)

enum {
	UNMAPPED,
	READABLE,
	WRITABLE,
};

static uint8_t model[MODEL_PAGES];

static void change_both(uint64_t first, uint64_t end, uint8_t level)
{
	struct pages pages = PAGES(MODEL_START + first, MODEL_START + end);
	uint64_t changed = 0;

	for (uint64_t i = first; i < end; i++) {
		if ((model[i] == UNMAPPED) != (level == UNMAPPED))
			changed++;
		if (level == UNMAPPED || level > model[i])
			model[i] = level;
	}
	if (level == UNMAPPED)
		assert_int_equal(page_map_clear(&map, pages), changed);
	else
		assert_int_equal(map_pages(pages, level == WRITABLE), changed);
}

static void random_changes_agree_with_an_array(void **state)
{
	const uint64_t origin = BASE + MODEL_START;
	uint64_t seed = 1;

	reset_map(1 << 28);
	for (int round = 0; round < 5000; round++) {
		uint64_t first = random_below(&seed, MODEL_PAGES - 1);
		uint64_t end = first + 1 + random_below(&seed, round % 8 ? 130 : 6000);
		uint64_t missing = random_below(&seed, MODEL_PAGES);
		struct pages rest = {origin + missing, origin + MODEL_PAGES};
		bool write = random_below(&seed, 2);
		uint8_t needed = write ? WRITABLE : READABLE;

		runner_case("round %d", round);
		change_both(first, end < MODEL_PAGES ? end : MODEL_PAGES, random_below(&seed, 3));
		assert_int_equal(page_map_has(&map, rest.first, write), model[missing] >= needed);
		while (missing < MODEL_PAGES && model[missing] >= needed)
			missing++;
		assert_int_equal(page_map_first_missing(&map, rest, write), origin + missing);
	}
}

TOPIC("memory_page_map", fixture_test(bytes_give_the_pages_that_they_touch),
      fixture_test(looking_and_clearing_allocate_nothing),
      fixture_test(writing_is_a_right_on_top_of_being_mapped),
      fixture_test(first_and_last_page_are_apart_at_every_depth),
      fixture_test(failed_allocation_can_be_tried_again),
      fixture_test(random_changes_agree_with_an_array))
