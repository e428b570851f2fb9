/* SPDX-License-Identifier: BSD-3-Clause */
/* Counter sets. It is also built with ThreadSanitizer. */
#include <errno.h>

#include "heap.h"
#include "runner.h"
#include "stats/set.h"

#define WRITERS 4
#define SLOTS 3
#define ROUNDS 3000
#define assert_ok(call) assert_int_equal(call, 0)

static struct heap heap;
static struct stats_sets sets;

static int setup(void **state)
{
	heap_init(&heap);
	sets = (struct stats_sets){0};
	return stats_sets_init(&sets, &heap.allocator, WRITERS, SLOTS);
}

static int teardown(void **state)
{
	stats_sets_fini(&sets);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

static struct stats_set *join(uint32_t number)
{
	struct stats_set *set;

	assert_ok(stats_set_join(&sets, number, &set));
	return set;
}

static struct stats_set *join_like(uint32_t mode, uint64_t key)
{
	struct stats_set *set;

	assert_ok(stats_set_join_like(&sets, mode, key, &set));
	return set;
}

static void count(struct stats_set *set, unsigned int writer, uint64_t amount)
{
	stats_add(&stats_slab(&set->slabs, writer)[SLOTS - 1], amount);
}

/* Or an error. */
static int64_t value_of(uint32_t number)
{
	uint64_t values[SLOTS];
	int error = stats_set_read(&sets, number, values);

	return error != 0 ? error : (int64_t)values[SLOTS - 1];
}

/* The first listed set from `from` on, or zeros. */
static struct stats_set_info listed(uint32_t from)
{
	struct stats_set_info info = {0};

	stats_sets_list(&sets, from, &info, 1);
	return info;
}

static void set_leaves_the_list_with_its_last_member_but_keeps_its_values(void **state)
{
	struct stats_set *set = join(0);

	assert_ptr_equal(join(1), set);
	count(join(0), 0, 100);
	count(set, 0, UINT32_MAX);
	count(set, WRITERS - 1, 2);
	assert_int_equal(listed(0).members, 2);
	stats_set_leave(&sets, set);
	assert_int_equal(listed(0).number, 1);
	stats_set_leave(&sets, set);
	assert_int_equal(listed(0).number, 2);
	assert_int_equal(listed(3).number, 0);
	assert_int_equal(value_of(1), 0x100000001);
	count(join(1), 1, 1);
	assert_int_equal(listed(0).number, 1);
	assert_int_equal(value_of(1), 0x100000002);
}

static void automatic_sets_go_by_mode_and_key(void **state)
{
	struct stats_set *set = join_like(1, 7), *other;

	assert_ptr_equal(join_like(1, 7), set);
	assert_int_equal(join_like(2, 7)->info.number, 2);
	assert_int_equal(join_like(1, 7 | UINT64_C(1) << 32)->info.number, 3);
	assert_int_equal(stats_set_join(&sets, 1, &other), -EPERM);
	assert_int_equal(stats_set_join(&sets, 4, &other), -ENOENT);
	assert_int_equal(listed(1).members, 2);
	count(set, 0, 5);
	stats_set_leave(&sets, set);
	stats_set_leave(&sets, set);
	assert_int_equal(join_like(1, 7)->info.number, 4);
	assert_int_equal(value_of(4), 0);
	assert_int_equal(value_of(1), 5);
}

static void last_1024_that_emptied_can_be_read(void **state)
{
	struct stats_set *first = join(0);

	/* Set 2 empties, and is taken up again. */
	stats_set_leave(&sets, join(0));
	join(2);
	for (uint32_t number = 3; number < 3 + 1024; number++)
		stats_set_leave(&sets, join(0));
	assert_int_equal(value_of(3), 0);
	stats_set_leave(&sets, first);
	assert_int_equal(value_of(3), -ENOENT);
	assert_int_equal(value_of(1), 0);
	assert_int_equal(value_of(2), 0);
	assert_int_equal(value_of(4), 0);
	assert_int_equal(join(0)->info.number, 3 + 1024);
}

static void set_too_many_is_refused_until_one_empties(void **state)
{
	struct stats_set *set;

	heap.fail_at = heap.allocations + 1;
	assert_int_equal(stats_set_join(&sets, 0, &set), -ENOMEM);
	for (uint32_t number = 1; number <= STATS_MAX_SETS; number++)
		assert_int_equal((set = join(0))->info.number, number);
	assert_int_equal(stats_set_join(&sets, 0, &(struct stats_set *){0}), -ENOSPC);
	assert_int_equal(stats_set_join_like(&sets, 1, 0, &(struct stats_set *){0}), -ENOSPC);
	for (unsigned int i = 0; i < 2 * STATS_KEPT_SETS; i++) {
		stats_set_leave(&sets, set);
		set = join(0);
	}
	assert_int_equal(value_of(1), 0);
}

static atomic_uint working, mistakes;

static void visit(int error, struct stats_set *const *set, unsigned int writer)
{
	mistakes += error != 0;
	if (error != 0)
		return;
	count(*set, writer, 1);
	stats_set_leave(&sets, *set);
}

/* Counts once a round in sets 1 and 2, and in two others that come and go. */
static void *join_and_leave(void *argument)
{
	unsigned int writer = (uintptr_t)argument;
	struct stats_set *set;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		visit(stats_set_join(&sets, 1, &set), &set, writer);
		visit(stats_set_join_like(&sets, 1, 0, &set), &set, writer);
		visit(stats_set_join_like(&sets, 1, 1, &set), &set, writer);
		visit(stats_set_join(&sets, 0, &set), &set, writer);
	}
	working--;
	return NULL;
}

static void sets_stay_exact_while_threads_join_leave_and_read(void **state)
{
	pthread_t threads[WRITERS];
	int64_t last = 0;

	join(0);
	join_like(1, 0);
	working = WRITERS;
	for (uintptr_t i = 0; i < WRITERS; i++)
		assert_ok(pthread_create(&threads[i], NULL, join_and_leave, (void *)i));
	while (working > 0) {
		int64_t value = value_of(1);

		mistakes += value < last;
		last = value;
		/* One that may be forgotten at any moment. */
		value = value_of(listed(3).number);
		mistakes += value < 0 && value != -ENOENT;
	}
	FOR_EACH (thread, threads)
		pthread_join(*thread, NULL);
	assert_int_equal(mistakes, 0);
	for (uint32_t number = 1; number <= 2; number++) {
		assert_int_equal(value_of(number), WRITERS * ROUNDS);
		assert_int_equal(listed(number).members, 1);
	}
	assert_int_equal(listed(3).number, 0);
	/* The table, those two, and the ones that are kept. */
	assert_int_equal(heap.blocks, 3 + STATS_KEPT_SETS);
}

TOPIC("stats_sets", fixture_test(set_leaves_the_list_with_its_last_member_but_keeps_its_values),
      fixture_test(automatic_sets_go_by_mode_and_key),
      fixture_test(last_1024_that_emptied_can_be_read),
      fixture_test(set_too_many_is_refused_until_one_empties),
      fixture_test(sets_stay_exact_while_threads_join_leave_and_read))
