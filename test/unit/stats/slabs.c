/* SPDX-License-Identifier: BSD-3-Clause */
/* Slabs that each have one writer, and the sums that readers make of them. */
#include <errno.h>
#include <pthread.h>

#include "runner.h"
#include "stats/group.h"

#define WRITERS 4
#define READERS 4
#define SLOTS 17
#define ROUNDS 100000UL
/* Both halves change with each add, so a torn read would be no multiple of it. */
#define STEP UINT64_C(0x100000001)

static const struct uroce_stat_desc descs[] = {
	{"first", 0, 0, "events", "The first slot"},
	{"last", 0, SLOTS - 1, "events", "The last slot"},
	{"again", 0, 0, "events", "A second name for the first slot"},
};

static const struct stats_counter counters[SLOTS] = {
	[0] = {.name = "first"},
	[SLOTS - 1] = {.name = "last"},
};
static const struct stats_schema schema = {.counters = counters, .slot_count = SLOTS};
static struct stats_store store;
static struct uroce_stats_group *group;

static stats_slot *slab_of(unsigned int writer)
{
	return stats_store_bank(&store, writer)->slab;
}

static int read_slabs(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	uint64_t slots[SLOTS];

	if (engine >= WRITERS)
		return -EINVAL;
	stats_store_read(provider->context, engine, slots);
	for (unsigned int i = 0; i < provider->count; i++)
		values[i] = slots[provider->descs[i].priv];
	return 0;
}

static int setup(void **state)
{
	store = (struct stats_store){0};
	if (stats_store_create(&store, &schema, &uroce_libc_allocator, WRITERS) != 0)
		return -1;
	group = stats_group_create(&(struct uroce_stats_provider){"test", descs, COUNT_OF(descs),
								  read_slabs, NULL, &store},
				   &uroce_monotonic_clock);
	uroce_stats_set_lifespan(group, 0);
	return 0;
}

static int teardown(void **state)
{
	stats_group_destroy(group);
	stats_store_close(&store);
	return 0;
}

static uint64_t value_of(const char *name, int engine)
{
	uint64_t values[COUNT_OF(descs)];

	assert_int_equal(uroce_stats_read(group, engine, values), 0);
	return values[uroce_stats_find(group, name)];
}

static void group_gives_its_providers_names_and_errors(void **state)
{
	uint64_t values[COUNT_OF(descs)];

	assert_string_equal(uroce_stats_provider(group)->name, "test");
	assert_int_equal(uroce_stats_find(group, "again"), 2);
	assert_int_equal(uroce_stats_find(group, "firs"), -ENOENT);
	assert_int_equal(uroce_stats_read(group, WRITERS, values), -EINVAL);
}

static void writers_share_no_cache_line(void **state)
{
	for (unsigned int i = 0; i < WRITERS; i++) {
		assert_int_equal((uintptr_t)slab_of(i) % 64, 0);
		for (unsigned int other = 0; other < WRITERS; other++)
			if (other != i)
				assert_true((uintptr_t)slab_of(other) - (uintptr_t)slab_of(i) >=
					    SLOTS * sizeof(stats_slot));
	}
}

static void sums_are_exact_in_all_64_bits(void **state)
{
	stats_add(&slab_of(0)[SLOTS - 1], UINT64_C(1) << 63);
	stats_add(&slab_of(3)[SLOTS - 1], UINT32_MAX);
	stats_add(&slab_of(3)[SLOTS - 1], 2);
	assert_int_equal(value_of("last", UROCE_STATS_ALL_ENGINES), 0x8000000100000001);
	assert_int_equal(value_of("last", 3), 0x100000001);
	assert_int_equal(value_of("last", 1), 0);
	assert_int_equal(value_of("first", UROCE_STATS_ALL_ENGINES), 0);
}

static atomic_uint writing, moves_seen, mistakes;

/* A writer goes on until the readers have seen values move, however the threads are scheduled. */
static void *write_counters(void *slab)
{
	uintptr_t rounds = 0;

	for (; rounds < ROUNDS || (moves_seen < 4 * READERS && rounds < 1000 * ROUNDS); rounds++) {
		stats_add(slab, STEP);
		stats_add((stats_slot *)slab + SLOTS - 1, 3 * STEP);
	}
	writing--;
	return (void *)rounds;
}

static void *read_counters(void *unused)
{
	uint64_t before[COUNT_OF(descs)] = {0}, values[COUNT_OF(descs)];

	while (writing > 0) {
		mistakes += uroce_stats_read(group, UROCE_STATS_ALL_ENGINES, values) != 0;
		moves_seen += values[0] != before[0];
		for (unsigned int i = 0; i < COUNT_OF(descs); i++) {
			mistakes += values[i] < before[i] || values[i] % STEP != 0;
			before[i] = values[i];
		}
	}
	return NULL;
}

static void no_value_falls_under_four_writers_and_four_readers(void **state)
{
	pthread_t writers[WRITERS], readers[READERS];
	uint64_t total = 0;
	void *rounds[WRITERS];

	writing = WRITERS;
	FOR_EACH (reader, readers)
		assert_int_equal(pthread_create(reader, NULL, read_counters, NULL), 0);
	for (unsigned int i = 0; i < WRITERS; i++)
		assert_int_equal(pthread_create(&writers[i], NULL, write_counters, slab_of(i)), 0);
	for (unsigned int i = 0; i < WRITERS; i++)
		pthread_join(writers[i], &rounds[i]);
	FOR_EACH (reader, readers)
		pthread_join(*reader, NULL);

	assert_int_equal(mistakes, 0);
	assert_true(moves_seen >= 4 * READERS);
	for (int i = 0; i < WRITERS; i++) {
		assert_int_equal(value_of("first", i), (uintptr_t)rounds[i] * STEP);
		total += (uintptr_t)rounds[i] * STEP;
	}
	assert_int_equal(value_of("again", UROCE_STATS_ALL_ENGINES), total);
	assert_int_equal(value_of("last", UROCE_STATS_ALL_ENGINES), 3 * total);
}

TOPIC("stats_slabs", fixture_test(group_gives_its_providers_names_and_errors),
      fixture_test(writers_share_no_cache_line), fixture_test(sums_are_exact_in_all_64_bits),
      fixture_test(no_value_falls_under_four_writers_and_four_readers))
