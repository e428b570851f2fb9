/* SPDX-License-Identifier: BSD-3-Clause */
/* Builds with different counters share one statistics file, in turn and at the same time. */
#include <stdio.h>

#include "device/groups/groups.h"
#include "processes.h"
#include "stats/set.h"

#define RACERS 8

/*
 * Against `older`, `newer` has another order, has lost `gone`, has gained a counter of each scope,
 * and keeps `promoted` for each QP, where `older` kept it only for the port.
 */
static const struct stats_counter older_counters[] = {
	{.name = "sent", .frame_role = FRAME_SOURCE},
	{.name = "gone"},
	{.name = "optional"},
	{.name = "promoted"},
	{.name = "connected", .is_gauge = true},
	{.name = "faults"},
};
static const struct stats_schema older = {
	.counters = older_counters,
	.slot_count = COUNT_OF(older_counters),
	.record_slots =
		{[LIST_OF_QPS] = {0, 2}, [LIST_OF_SHARDS] = {0, 3}, [LIST_OF_REGIONS] = {5, 1}},
};
static const struct stats_counter newer_counters[] = {
	{.name = "new_qp"},
	{.name = "promoted"},
	{.name = "sent", .frame_role = FRAME_SOURCE},
	{.name = "new_optional"},
	{.name = "optional"},
	{.name = "connected", .is_gauge = true},
	{.name = "new_drop", .frame_role = FRAME_SINK},
	{.name = NULL},
	{.name = "new_paging"},
	{.name = "faults"},
};
static const struct stats_schema newer = {
	.counters = newer_counters,
	.slot_count = COUNT_OF(newer_counters),
	.record_slots =
		{[LIST_OF_QPS] = {0, 3}, [LIST_OF_SHARDS] = {0, 5}, [LIST_OF_REGIONS] = {8, 2}},
};

static struct test_directory directory;
/* Each open store has its own file locks, so two of them in one process act as two processes. */
static struct stats_store stores[3];

static int setup(void **state)
{
	memset(stores, 0, sizeof(stores));
	return test_directory_create(&directory);
}

static int teardown(void **state)
{
	FOR_EACH (store, stores)
		stats_store_close(store);
	return test_directory_remove(&directory);
}

static struct stats_store *reopen_reader(unsigned int index, const struct stats_schema *schema)
{
	stats_store_close(&stores[index]);
	stores[index] = (struct stats_store){0};
	assert_ok(stats_store_open(&stores[index], schema, directory.fd));
	return &stores[index];
}

static struct stats_store *reopen_writer(unsigned int index, const struct stats_schema *schema)
{
	assert_ok(stats_store_add_writer(reopen_reader(index, schema)));
	return &stores[index];
}

static unsigned int slot_of(const struct stats_store *store, const char *name)
{
	const struct stats_schema *schema = store->map->schema;

	for (unsigned int slot = 0; slot < schema->slot_count; slot++)
		if (schema->counters[slot].name && strcmp(schema->counters[slot].name, name) == 0)
			return slot;
	fail_msg("no counter %s", name);
	return 0;
}

/* Adds `base` plus its index to each of `count` counters, so that no two of them are equal. */
static void add_distinct(stats_slot *counters, unsigned int count, uint64_t base)
{
	for (unsigned int i = 0; i < count; i++)
		stats_add(&counters[i], base + i);
}

static void count_in_slab(const struct stats_store *store, uint64_t base)
{
	add_distinct(store->own_bank->slab, store->map->schema->slot_count, base);
}

static void count_in_new_record(const struct stats_store *store, enum stats_list list, uint32_t key,
				uint64_t base)
{
	unsigned int count = store->map->schema->record_slots[list].count;
	struct records *records = &store->own_bank->lists[list];
	uint8_t attrs[RECORD_ATTRS_SIZE] = {0};

	assert_ok(records_prepare(&store->arena, records, count));
	add_distinct(records_add(&store->arena, records, count, key, attrs)->counters, count, base);
}

static void count_in_set(const struct stats_store *store, uint32_t number, uint64_t base)
{
	struct record *shard;

	assert_ok(stats_set_join(store, store->first_own, number, &shard));
	add_distinct(shard->counters, store->map->schema->record_slots[LIST_OF_SHARDS].count, base);
}

/* The values of the slots in `range`, as "NAME=VALUE ...". The text lasts until the next call. */
static const char *format_values(const struct stats_store *store, struct stats_slot_range range,
				 const uint64_t *values)
{
	static char text[512];
	char *tail = text;

	for (unsigned int i = 0; i < range.count; i++) {
		const char *name = store->map->schema->counters[range.first + i].name;

		if (name != NULL)
			tail += sprintf(tail, "%s%s=%lu", tail == text ? "" : " ", name, values[i]);
	}
	return text;
}

static const char *port_values(const struct stats_store *store)
{
	uint64_t values[STATS_MAX_SLOTS];

	stats_store_read(store, STATS_ALL_WRITERS, values);
	return format_values(store, (struct stats_slot_range){0, store->map->schema->slot_count},
			     values);
}

/* The values of the first record from `from` on. */
static const char *record_values(const struct stats_store *store, enum stats_list list,
				 uint32_t from)
{
	struct stats_store_cursor cursor = {.list = list, .from = from};
	const struct record *record = stats_store_next(store, &cursor);
	uint64_t values[STATS_MAX_SLOTS] = {0};
	uint8_t attrs[RECORD_ATTRS_SIZE];

	if (record == NULL)
		return "none";
	assert_true(stats_bank_add_record(cursor.bank, store->map, list, record, cursor.key, attrs,
					  values));
	return format_values(store, store->map->schema->record_slots[list], values);
}

static const char *set_values(const struct stats_store *store, uint32_t number)
{
	uint64_t values[STATS_MAX_SLOTS];

	assert_ok(stats_set_read(store, number, values));
	return format_values(store, store->map->schema->record_slots[LIST_OF_SHARDS], values);
}

static void builds_that_run_at_once_sum_the_ports_counters_by_name(void **state)
{
	struct stats_store *first = reopen_writer(0, &older), *second = reopen_writer(1, &newer);

	count_in_slab(first, 10);
	count_in_slab(second, 100);
	assert_string_equal(port_values(first),
			    "sent=112 gone=11 optional=116 promoted=114 connected=119 faults=124");
	assert_string_equal(port_values(second),
			    "new_qp=100 promoted=114 sent=112 new_optional=103 optional=116 "
			    "connected=119 new_drop=106 new_paging=108 faults=124");
}

static void counts_that_a_build_does_not_know_survive_its_use_of_the_writer(void **state)
{
	struct stats_store *store;

	count_in_slab(reopen_writer(0, &newer), 100);
	store = reopen_writer(0, &older);
	count_in_slab(store, 10);
	assert_int_equal(store->first_own, 0);
	/* The gauge is only the living process's. */
	assert_string_equal(port_values(store),
			    "sent=112 gone=11 optional=116 promoted=114 connected=14 faults=124");

	store = reopen_writer(0, &newer);
	assert_string_equal(port_values(store),
			    "new_qp=100 promoted=114 sent=112 new_optional=103 optional=116 "
			    "connected=0 new_drop=106 new_paging=108 faults=124");
	assert_string_equal(port_values(reopen_reader(0, &older)),
			    "sent=112 gone=11 optional=116 promoted=114 connected=0 faults=124");
}

static void qps_and_regions_of_another_build_are_read_by_name(void **state)
{
	struct stats_store *first = reopen_writer(0, &older), *second = reopen_writer(1, &newer);

	count_in_new_record(first, LIST_OF_QPS, 1, 10);
	count_in_new_record(second, LIST_OF_QPS, 2, 100);
	count_in_new_record(first, LIST_OF_REGIONS, 1, 20);
	count_in_new_record(second, LIST_OF_REGIONS, 2, 200);
	assert_string_equal(record_values(first, LIST_OF_QPS, 2), "sent=102 gone=0");
	assert_string_equal(record_values(second, LIST_OF_QPS, 1), "new_qp=0 promoted=0 sent=10");
	assert_string_equal(record_values(first, LIST_OF_REGIONS, 2), "faults=201");
	assert_string_equal(record_values(second, LIST_OF_REGIONS, 1), "new_paging=0 faults=20");

	/* A dead process's QP does not come back when another build takes its writer. */
	reopen_writer(1, &older);
	assert_string_equal(record_values(first, LIST_OF_QPS, 2), "none");
	reopen_writer(1, &newer);
	assert_string_equal(record_values(first, LIST_OF_QPS, 2), "none");
}

static void set_sums_the_shards_of_all_builds_by_name(void **state)
{
	struct stats_store *first = reopen_writer(0, &older);
	struct stats_set_info info;

	count_in_set(first, 0, 10);
	count_in_set(reopen_writer(1, &newer), 1, 100);
	count_in_set(reopen_writer(1, &older), 1, 1000);
	assert_string_equal(set_values(first, 1), "sent=1112 gone=1012 optional=1118");
	assert_string_equal(set_values(reopen_reader(2, &newer), 1),
			    "new_qp=100 promoted=101 sent=1112 new_optional=103 optional=1118");
	/* The newer build's member ended with its process, though that writer lives again. */
	assert_int_equal(stats_sets_next(first, 0, &info), 1);
	assert_int_equal(info.members, 2);
}

static void optional_counters_setting_goes_by_name(void **state)
{
	struct stats_store *first = reopen_reader(0, &older), *second;

	stats_store_set_enabled(first, slot_of(first, "optional"), true);
	second = reopen_reader(1, &newer);
	for (unsigned int slot = 0; slot < newer.slot_count; slot++)
		assert_int_equal(stats_store_is_enabled(second, slot),
				 slot == slot_of(second, "optional"));

	stats_store_set_enabled(second, slot_of(second, "new_optional"), true);
	stats_store_set_enabled(second, slot_of(second, "optional"), false);
	for (unsigned int slot = 0; slot < older.slot_count; slot++)
		assert_false(stats_store_is_enabled(first, slot));
	assert_int_equal(first->head->enabled_changes, 3);

	reopen_writer(1, &older);
	second = reopen_reader(1, &newer);
	assert_true(stats_store_is_enabled(second, slot_of(second, "new_optional")));
}

static void frame_balance_includes_a_drop_that_the_reader_does_not_know(void **state)
{
	struct stats_store *writer = reopen_writer(0, &newer);

	stats_add(&writer->own_bank->slab[slot_of(writer, "sent")], 10);
	stats_add(&writer->own_bank->slab[slot_of(writer, "new_drop")], 3);
	stats_add(&writer->own_bank->slab[slot_of(writer, "faults")], 100);
	assert_int_equal(stats_store_frame_balance(reopen_reader(1, &older), 0), 7);
}

static void builds_that_alternate_take_no_more_room(void **state)
{
	uint64_t chunks;

	reopen_writer(0, &older);
	chunks = reopen_writer(0, &newer)->arena.head->chunk_count;
	for (unsigned int round = 0; round < 10; round++)
		reopen_writer(0, round % 2 == 0 ? &older : &newer);
	assert_int_equal(stores[0].arena.head->chunk_count, chunks);
}

/* The largest schema. Slot 0 is called c`shift`, and the other names follow it round. */
static const struct stats_schema *rotated_schema(unsigned int shift)
{
	static char names[STATS_MAX_SLOTS][8];
	static struct stats_counter counters[STATS_MAX_SLOTS];
	static const struct stats_schema schema = {.counters = counters,
						   .slot_count = STATS_MAX_SLOTS};

	for (unsigned int slot = 0; slot < STATS_MAX_SLOTS; slot++) {
		sprintf(names[slot], "c%u", (slot + shift) % STATS_MAX_SLOTS);
		counters[slot].name = names[slot];
	}
	return &schema;
}

/* Waits until the pipe `gate` closes, and then adds N to the counter cN, for every N. */
static void race_to_count(unsigned int shift, const int gate[2])
{
	struct stats_store store = {0};
	char byte;

	close(gate[1]);
	child_check(read(gate[0], &byte, 1) == 0);
	child_check(stats_store_open(&store, rotated_schema(shift), directory.fd) == 0);
	child_check(stats_store_add_writer(&store) == 0);
	for (unsigned int slot = 0; slot < STATS_MAX_SLOTS; slot++)
		stats_add(&store.own_bank->slab[slot], (slot + shift) % STATS_MAX_SLOTS);
	_exit(0);
}

static void builds_that_create_the_file_at_once_agree_on_every_name(void **state)
{
	for (unsigned int round = 0; round < 20; round++) {
		uint64_t values[STATS_MAX_SLOTS];
		pid_t racers[RACERS];
		int gate[2];

		unlinkat(directory.fd, STATS_STORE_FILE, 0);
		assert_ok(pipe(gate));
		for (unsigned int i = 0; i < RACERS; i++) {
			racers[i] = fork_child();
			if (racers[i] == 0)
				race_to_count(i * 41, gate);
		}
		close(gate[0]);
		close(gate[1]);
		FOR_EACH (racer, racers)
			await_success(*racer);
		stats_store_read(reopen_reader(0, rotated_schema(0)), STATS_ALL_WRITERS, values);
		for (uint64_t slot = 0; slot < STATS_MAX_SLOTS; slot++)
			assert_int_equal(values[slot], RACERS * slot);
	}
}

static void devices_counters_have_names_that_fit_and_differ_and_each_drop_is_a_sink(void **state)
{
	struct stats_store *store = reopen_reader(0, &device_schema);

	for (unsigned int slot = 0; slot < device_schema.slot_count; slot++) {
		const struct stats_counter *counter = &device_schema.counters[slot];

		if (counter->name == NULL)
			continue;
		runner_case("%s", counter->name);
		assert_in_range(strlen(counter->name), 1, STATS_NAME_SIZE - 1);
		assert_int_equal(slot_of(store, counter->name), slot);
		if (strncmp(counter->name, "drop_", strlen("drop_")) == 0)
			assert_int_equal(counter->frame_role, FRAME_SINK);
	}
}

TOPIC("stats_schemas", fixture_test(builds_that_run_at_once_sum_the_ports_counters_by_name),
      fixture_test(counts_that_a_build_does_not_know_survive_its_use_of_the_writer),
      fixture_test(qps_and_regions_of_another_build_are_read_by_name),
      fixture_test(set_sums_the_shards_of_all_builds_by_name),
      fixture_test(optional_counters_setting_goes_by_name),
      fixture_test(frame_balance_includes_a_drop_that_the_reader_does_not_know),
      fixture_test(builds_that_alternate_take_no_more_room),
      fixture_test(builds_that_create_the_file_at_once_agree_on_every_name),
      fixture_test(devices_counters_have_names_that_fit_and_differ_and_each_drop_is_a_sink))
