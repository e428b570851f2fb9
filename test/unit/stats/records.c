/* SPDX-License-Identifier: BSD-3-Clause */
/* A list of records keeps the order of its keys, and its readers need no lock. */
#include <pthread.h>

#include "heap.h"
#include "runner.h"
#include "stats/records.h"

#define KEYS 200
#define ROUNDS 4000

static struct heap heap;
static struct arena arena;
static struct records records;

static int setup(void **state)
{
	heap_init(&heap);
	records = (struct records){0};
	return arena_allocate(&arena, &heap.allocator, 0);
}

static int teardown(void **state)
{
	arena_close(&arena);
	assert_int_equal(heap.blocks, 0);
	return 0;
}

/* Adds a record whose counter and attribute words all equal its key. */
static struct record *add_record(uint32_t key)
{
	struct record *record;

	assert_int_equal(records_prepare(&arena, &records, 1), 0);
	record = records_add(&arena, &records, 1, key, (uint64_t[]){key, key, key, key});
	assert_int_equal(record->counters[0], 0);
	record->counters[0] = key;
	return record;
}

/* The least key from `from` on, or 0. */
static uint32_t next_key(uint64_t from)
{
	uint32_t key;

	return records_next(&arena, &records, from, &key) != NULL ? key : 0;
}

/* The keys rise from 1 to UINT32_MAX, and lie both close together and far apart. */
static uint32_t key_at(unsigned int index)
{
	return index == KEYS - 1 ? UINT32_MAX
				 : 1 + (index / 4) * (index / 4) * 1048583 + index % 4 * 7;
}

static void records_match_a_model_through_random_changes(void **state)
{
	struct record *model[KEYS] = {0};
	uint64_t seed = 1;

	for (unsigned int round = 0; round < ROUNDS; round++) {
		unsigned int i = random_below(&seed, KEYS), next = random_below(&seed, KEYS);
		uint32_t from = key_at(next) - round % 2;

		if (model[i] != NULL) {
			records_remove(&arena, &records, model[i]);
			model[i] = NULL;
		} else {
			model[i] = add_record(key_at(i));
		}
		assert_ptr_equal(records_find(&arena, &records, key_at(i)), model[i]);
		while (next < KEYS && model[next] == NULL)
			next++;
		assert_int_equal(next_key(from), next < KEYS ? key_at(next) : 0);
	}
	records_clear(&arena, &records);
	assert_int_equal(records.root, 0);
}

static void keys_that_go_round_take_no_more_memory(void **state)
{
	long blocks;

	add_record(5);
	records_remove(&arena, &records, add_record(6));
	blocks = heap.blocks;
	for (uint32_t i = 1; i <= ROUNDS; i++)
		records_remove(&arena, &records, add_record(i * 40503));
	assert_int_equal(heap.blocks, blocks);
}

static atomic_bool writing;

static void *add_and_remove_records(void *lasting)
{
	for (uint32_t round = 1; round <= ROUNDS; round++) {
		records_remove(&arena, &records, add_record(round * 40503 | 1));
		record_set_attrs(lasting, (uint64_t[]){round, round, round, round});
	}
	writing = false;
	return NULL;
}

static void reader_never_sees_a_mixed_record_or_misses_one_that_stays(void **state)
{
	const uint32_t lasting = 1 << 28;
	unsigned int mistakes = 0;
	pthread_t writer;

	writing = true;
	assert_int_equal(pthread_create(&writer, NULL, add_and_remove_records, add_record(lasting)),
			 0);
	while (writing) {
		const struct record *record;
		bool found = false;
		uint64_t attrs[4];
		uint64_t counter;

		for (uint32_t key = 0; (record = records_next(&arena, &records, key + 1, &key));) {
			if (!record_read(record, key, attrs, &counter, 1))
				continue;
			found |= key == lasting;
			mistakes += attrs[0] != attrs[3] || (key != lasting && attrs[0] != key) ||
				    (counter != key && counter != 0);
		}
		mistakes += !found;
	}
	pthread_join(writer, NULL);
	assert_int_equal(mistakes, 0);
}

TOPIC("stats_records", fixture_test(records_match_a_model_through_random_changes),
      fixture_test(keys_that_go_round_take_no_more_memory),
      fixture_test(reader_never_sees_a_mixed_record_or_misses_one_that_stays))
