/* SPDX-License-Identifier: BSD-3-Clause */
/* Counter sets. */
#include <errno.h>
#include <pthread.h>

#include "heap.h"
#include "runner.h"
#include "stats/set.h"

#define WRITERS 4
#define SLOTS 3
#define ROUNDS 1000
#define assert_ok(call) assert_int_equal(call, 0)

static struct heap heap;
static struct stats_store stats_store;

static int setup(void **state)
{
	heap_init(&heap);
	stats_store = (struct stats_store){0};
	return stats_store_create(&stats_store,
				  &(struct stats_store_layout){.slots = SLOTS, .set_slots = SLOTS},
				  &heap.allocator, WRITERS);
}

static int teardown(void **state)
{
	stats_store_close(&stats_store);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

static struct record *join(unsigned int writer, uint32_t number)
{
	struct record *share;

	assert_ok(stats_set_join(&stats_store, writer, number, &share));
	return share;
}

static struct record *join_like(unsigned int writer, uint8_t kind, bool by_process)
{
	struct record *share;

	assert_ok(stats_set_join_like(&stats_store, writer,
				      (struct stats_set_rule){1, kind, by_process}, &share));
	return share;
}

static void count(struct record *share, uint64_t amount)
{
	stats_add(&share->counters[SLOTS - 1], amount);
}

/* Or an error. */
static int64_t value_of(uint32_t number)
{
	uint64_t values[SLOTS];
	int error = stats_set_read(&stats_store, number, values);

	return error != 0 ? error : (int64_t)values[SLOTS - 1];
}

/* The first listed set from `from` on, or 0. */
static uint32_t listed(uint32_t from)
{
	return stats_sets_next(&stats_store, from, &(struct stats_set_info){0});
}

static uint32_t members_of(uint32_t number)
{
	struct stats_set_info info;

	assert_int_equal(stats_sets_next(&stats_store, number, &info), number);
	return info.members;
}

static void set_leaves_the_list_with_its_last_member_but_keeps_its_values(void **state)
{
	struct record *one = join(0, 0), *other = join(WRITERS - 1, 1);

	count(join(0, 0), 100);
	count(one, UINT32_MAX);
	count(other, 2);
	assert_int_equal(members_of(1), 2);
	stats_set_leave(&stats_store, 0, one);
	assert_int_equal(listed(0), 1);
	stats_set_leave(&stats_store, WRITERS - 1, other);
	assert_int_equal(listed(0), 2);
	assert_int_equal(listed(3), 0);
	assert_int_equal(value_of(1), 0x100000001);
	count(join(1, 1), 1);
	assert_int_equal(listed(0), 1);
	assert_int_equal(value_of(1), 0x100000002);
}

static void automatic_sets_go_by_their_rule(void **state)
{
	struct record *share = join_like(0, 2, false), *other;

	assert_ptr_equal(join_like(0, 2, false), share);
	assert_int_equal(record_key(join_like(0, 2, true)), 2);
	assert_int_equal(record_key(join_like(1, 2, true)), 2);
	assert_int_equal(record_key(join_like(0, 3, false)), 3);
	assert_int_equal(stats_set_join(&stats_store, 0, 1, &other), -EPERM);
	assert_int_equal(stats_set_join(&stats_store, 0, 4, &other), -ENOENT);
	assert_int_equal(members_of(1), 2);
	count(share, 5);
	stats_set_leave(&stats_store, 0, share);
	stats_set_leave(&stats_store, 0, share);
	assert_int_equal(record_key(join_like(0, 2, false)), 4);
	assert_int_equal(value_of(4), 0);
	assert_int_equal(value_of(1), 5);
}

static void last_1024_that_emptied_can_be_read(void **state)
{
	struct record *first = join(0, 0);

	/* Set 2 empties, and is taken up again. */
	stats_set_leave(&stats_store, 0, join(0, 0));
	join(0, 2);
	for (uint32_t number = 3; number < 3 + 1024; number++) {
		struct record *one = join(0, 0), *other = join(1, number);

		stats_set_leave(&stats_store, 0, one);
		stats_set_leave(&stats_store, 1, other);
	}
	assert_int_equal(value_of(3), 0);
	stats_set_leave(&stats_store, 0, first);
	assert_int_equal(value_of(3), -ENOENT);
	assert_int_equal(value_of(1), 0);
	assert_int_equal(value_of(2), 0);
	assert_int_equal(value_of(4), 0);
	assert_int_equal(record_key(join(0, 0)), 3 + 1024);
}

static void churn(unsigned int rounds)
{
	while (rounds-- > 0)
		stats_set_leave(&stats_store, 0, join(0, 0));
}

static void forgotten_sets_are_reused_but_not_the_old_share_of_one_that_lives(void **state)
{
	struct record *share;
	long blocks;

	heap.fail_at = heap.allocations + 1;
	assert_int_equal(stats_set_join(&stats_store, 0, 0, &share), -ENOMEM);
	count(share = join(0, 0), 7);
	join(1, 1);
	stats_set_leave(&stats_store, 0, share);
	churn(4 * STATS_KEPT_SETS);
	blocks = heap.blocks;
	churn(4 * STATS_KEPT_SETS);
	assert_int_equal(heap.blocks, blocks);
	assert_int_equal(value_of(1), 7);
}

static atomic_uint working, mistakes;

static void visit(int error, struct record *const *share, unsigned int writer)
{
	mistakes += error != 0;
	if (error != 0)
		return;
	count(*share, 1);
	stats_set_leave(&stats_store, writer, *share);
}

/* Counts once a round in sets 1 and 2, and in two others that come and go. */
static void *join_and_leave(void *argument)
{
	unsigned int writer = (uintptr_t)argument;
	struct record *share;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		visit(stats_set_join(&stats_store, writer, 1, &share), &share, writer);
		for (uint8_t kind = 0; kind < 2; kind++)
			visit(stats_set_join_like(&stats_store, writer,
						  (struct stats_set_rule){1, kind, false}, &share),
			      &share, writer);
		visit(stats_set_join(&stats_store, writer, 0, &share), &share, writer);
	}
	working--;
	return NULL;
}

static void sets_stay_exact_while_threads_join_leave_and_read(void **state)
{
	pthread_t threads[WRITERS];
	int64_t last = 0;

	join(0, 0);
	join_like(0, 0, false);
	working = WRITERS;
	for (uintptr_t i = 0; i < WRITERS; i++)
		assert_ok(pthread_create(&threads[i], NULL, join_and_leave, (void *)i));
	while (working > 0) {
		int64_t value = value_of(1);

		mistakes += value < last;
		last = value;
		/* One that may be forgotten at any moment. */
		value = value_of(listed(3));
		mistakes += value < 0 && value != -ENOENT;
	}
	FOR_EACH (thread, threads)
		pthread_join(*thread, NULL);
	assert_int_equal(mistakes, 0);
	for (uint32_t number = 1; number <= 2; number++) {
		assert_int_equal(value_of(number), WRITERS * ROUNDS);
		assert_int_equal(members_of(number), 1);
	}
	assert_int_equal(listed(3), 0);
}

TOPIC("stats_sets", fixture_test(set_leaves_the_list_with_its_last_member_but_keeps_its_values),
      fixture_test(automatic_sets_go_by_their_rule),
      fixture_test(last_1024_that_emptied_can_be_read),
      fixture_test(forgotten_sets_are_reused_but_not_the_old_share_of_one_that_lives),
      fixture_test(sets_stay_exact_while_threads_join_leave_and_read))
