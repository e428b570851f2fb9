/* SPDX-License-Identifier: BSD-3-Clause */
/* Counter sets in a private store: joining, leaving, expiry, and threads that do all at once. */
#include <errno.h>
#include <pthread.h>

#include "heap.h"
#include "runner.h"
#include "stats/set.h"

#define WRITERS 4
#define SLOTS 3
#define ROUNDS 1000
#define assert_ok(call) assert_int_equal(call, 0)

static const struct stats_counter counters[SLOTS] = {{.name = "a"}, {.name = "b"}, {.name = "c"}};
static const struct stats_schema schema = {
	.counters = counters, .slot_count = SLOTS, .record_slots = {[LIST_OF_SHARDS] = {0, SLOTS}}};
static struct heap heap;
static struct stats_store store;

static int setup(void **state)
{
	heap_init(&heap);
	store = (struct stats_store){0};
	return stats_store_create(&store, &schema, &heap.allocator, WRITERS);
}

static int teardown(void **state)
{
	stats_store_close(&store);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

static struct record *join(unsigned int writer, uint32_t number)
{
	struct record *shard;

	assert_ok(stats_set_join(&store, writer, number, &shard));
	return shard;
}

static struct record *join_like(unsigned int writer, uint8_t kind, bool by_process)
{
	struct record *shard;

	assert_ok(stats_set_join_by_rule(&store, writer,
					 (struct stats_set_rule){1, kind, by_process}, &shard));
	return shard;
}

static void add_to_set(struct record *shard, uint64_t amount)
{
	stats_add(&shard->counters[SLOTS - 1], amount);
}

/* The set's count, or a negative errno. */
static int64_t value_of(uint32_t number)
{
	uint64_t values[SLOTS];
	int error = stats_set_read(&store, number, values);

	return error != 0 ? error : (int64_t)values[SLOTS - 1];
}

/* The first listed set from `from` on, or 0. */
static uint32_t first_listed(uint32_t from)
{
	return stats_sets_next(&store, from, &(struct stats_set_info){0});
}

static uint32_t members_of(uint32_t number)
{
	struct stats_set_info info;

	assert_int_equal(stats_sets_next(&store, number, &info), number);
	return info.members;
}

static void set_leaves_the_list_with_its_last_member_but_keeps_its_values(void **state)
{
	struct record *one = join(0, 0), *other = join(WRITERS - 1, 1);

	add_to_set(join(0, 0), 100);
	add_to_set(one, UINT32_MAX);
	add_to_set(other, 2);
	assert_int_equal(members_of(1), 2);
	stats_set_leave(&store, 0, one);
	assert_int_equal(first_listed(0), 1);
	stats_set_leave(&store, WRITERS - 1, other);
	assert_int_equal(first_listed(0), 2);
	assert_int_equal(first_listed(3), 0);
	assert_int_equal(value_of(1), 0x100000001);
	add_to_set(join(1, 1), 1);
	assert_int_equal(first_listed(0), 1);
	assert_int_equal(value_of(1), 0x100000002);
}

static void automatic_sets_go_by_their_rule(void **state)
{
	struct record *shard = join_like(0, 2, false), *other;

	assert_ptr_equal(join_like(0, 2, false), shard);
	assert_int_equal(record_key(join_like(0, 2, true)), 2);
	assert_int_equal(record_key(join_like(1, 2, true)), 2);
	assert_int_equal(record_key(join_like(0, 3, false)), 3);
	assert_int_equal(stats_set_join(&store, 0, 1, &other), -EPERM);
	assert_int_equal(stats_set_join(&store, 0, 4, &other), -ENOENT);
	assert_int_equal(members_of(1), 2);
	add_to_set(shard, 5);
	stats_set_leave(&store, 0, shard);
	stats_set_leave(&store, 0, shard);
	assert_int_equal(record_key(join_like(0, 2, false)), 4);
	assert_int_equal(value_of(4), 0);
	assert_int_equal(value_of(1), 5);
}

static void last_1024_that_emptied_can_be_read(void **state)
{
	struct record *first = join(0, 0);

	/* Set 2 empties, and gets a member again. */
	stats_set_leave(&store, 0, join(0, 0));
	join(0, 2);
	for (uint32_t number = 3; number < 3 + 1024; number++) {
		struct record *one = join(0, 0), *other = join(1, number);

		stats_set_leave(&store, 0, one);
		stats_set_leave(&store, 1, other);
	}
	assert_int_equal(value_of(3), 0);
	stats_set_leave(&store, 0, first);
	assert_int_equal(value_of(3), -ENOENT);
	assert_int_equal(value_of(1), 0);
	assert_int_equal(value_of(2), 0);
	assert_int_equal(value_of(4), 0);
	assert_int_equal(record_key(join(0, 0)), 3 + 1024);
}

static void churn(unsigned int rounds)
{
	while (rounds-- > 0)
		stats_set_leave(&store, 0, join(0, 0));
}

static void shards_of_expired_sets_are_reused_but_not_an_empty_shard_of_a_living_set(void **state)
{
	struct record *shard;
	long blocks;

	heap.fail_at = heap.allocations + 1;
	assert_int_equal(stats_set_join(&store, 0, 0, &shard), -ENOMEM);
	add_to_set(shard = join(0, 0), 7);
	join(1, 1);
	stats_set_leave(&store, 0, shard);
	churn(4 * STATS_KEPT_SETS);
	blocks = heap.blocks;
	churn(4 * STATS_KEPT_SETS);
	assert_int_equal(heap.blocks, blocks);
	assert_int_equal(value_of(1), 7);
}

static atomic_uint working, mistakes;

static void count_and_leave(int error, struct record *const *shard, unsigned int writer)
{
	mistakes += error != 0;
	if (error != 0)
		return;
	add_to_set(*shard, 1);
	stats_set_leave(&store, writer, *shard);
}

/* Counts once a round in sets 1 and 2, and in two others that come and go. */
static void *join_and_leave(void *argument)
{
	unsigned int writer = (uintptr_t)argument;
	struct record *shard;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		count_and_leave(stats_set_join(&store, writer, 1, &shard), &shard, writer);
		for (uint8_t kind = 0; kind < 2; kind++)
			count_and_leave(stats_set_join_by_rule(
						&store, writer,
						(struct stats_set_rule){1, kind, false}, &shard),
					&shard, writer);
		count_and_leave(stats_set_join(&store, writer, 0, &shard), &shard, writer);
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
		/* This set may expire at any moment. */
		value = value_of(first_listed(3));
		mistakes += value < 0 && value != -ENOENT;
	}
	FOR_EACH (thread, threads)
		pthread_join(*thread, NULL);
	assert_int_equal(mistakes, 0);
	for (uint32_t number = 1; number <= 2; number++) {
		assert_int_equal(value_of(number), WRITERS * ROUNDS);
		assert_int_equal(members_of(number), 1);
	}
	assert_int_equal(first_listed(3), 0);
}

TOPIC("stats_sets", fixture_test(set_leaves_the_list_with_its_last_member_but_keeps_its_values),
      fixture_test(automatic_sets_go_by_their_rule),
      fixture_test(last_1024_that_emptied_can_be_read),
      fixture_test(shards_of_expired_sets_are_reused_but_not_an_empty_shard_of_a_living_set),
      fixture_test(sets_stay_exact_while_threads_join_leave_and_read))
