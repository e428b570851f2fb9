/* SPDX-License-Identifier: BSD-3-Clause */
/* The interval tree, against a linear search. */
#include "base/interval_tree.h"

#include "runner.h"

#define INTERVALS 300
#define SPACE 2000

static struct interval intervals[INTERVALS];
static bool is_in_tree[INTERVALS];

static void assert_finds_all(const struct interval_tree *tree, uint64_t first, uint64_t end)
{
	unsigned int expected = 0, found = 0;
	uint64_t last_first = 0;

	for (unsigned int i = 0; i < INTERVALS; i++)
		expected += is_in_tree[i] && first < end && intervals[i].first < end &&
			    intervals[i].end > first;
	for (struct interval *each = interval_first(tree, first, end); each != NULL;
	     each = interval_next(each, first, end), found++) {
		assert_true(is_in_tree[each - intervals] && each->first < end && each->end > first);
		assert_true(each->first >= last_first);
		last_first = each->first;
	}
	assert_int_equal(found, expected);
}

static void finds_what_a_plain_search_finds(void **state)
{
	struct interval_tree tree = {0};
	uint64_t seed = 1;

	for (unsigned int step = 0; step < 50000; step++) {
		unsigned int i = random_below(&seed, INTERVALS);
		uint64_t first = random_below(&seed, SPACE);

		runner_case("step %u", step);
		if (is_in_tree[i]) {
			interval_remove(&tree, &intervals[i]);
		} else {
			intervals[i].first = random_below(&seed, SPACE);
			intervals[i].end =
				intervals[i].first + 1 + random_below(&seed, i % 16 ? 8 : SPACE);
			interval_insert(&tree, &intervals[i]);
		}
		is_in_tree[i] = !is_in_tree[i];
		assert_finds_all(&tree, first, first + random_below(&seed, 20));
	}
}

TOPIC("base_interval_tree", cmocka_unit_test(finds_what_a_plain_search_finds))
