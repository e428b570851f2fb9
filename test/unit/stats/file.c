/* SPDX-License-Identifier: BSD-3-Clause */
/* A statistics file that processes share, while they are stopped and killed. */
#include <errno.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "processes.h"
#include "stats/event_log.h"
#include "stats/set.h"

#define WORDS (EVENT_LOG_ENTRY_SIZE / sizeof(uint64_t))
#define CHURNERS 3
#define KILLS 150

enum {
	COUNTER,
	GAUGE,
	SLOTS
};

static const struct stats_counter counters[SLOTS] = {
	[COUNTER] = {.name = "counter"},
	[GAUGE] = {.name = "gauge", .is_gauge = true},
};
static const struct stats_schema schema = {.counters = counters,
					   .slot_count = SLOTS,
					   .record_slots = {[LIST_OF_SHARDS] = {COUNTER, 1}}};
static const struct stats_set_rule by_kind = {1, 2, false}, by_process = {2, 0, true};
static struct test_directory directory;
/* In the test's own process the store is a reader. In a child it is a writer. */
static struct stats_store store;

static int setup(void **state)
{
	store = (struct stats_store){0};
	if (test_directory_create(&directory) != 0)
		return -1;
	return stats_store_open(&store, &schema, directory.fd);
}

static int teardown(void **state)
{
	stats_store_close(&store);
	return test_directory_remove(&directory);
}

static void become_writer(void)
{
	stats_store_close(&store);
	store = (struct stats_store){0};
	child_check(stats_store_open(&store, &schema, directory.fd) == 0);
	child_check(stats_store_add_writer(&store) == 0);
}

static struct records *own_list(void)
{
	return &store.own_bank->lists[LIST_OF_QPS];
}

static struct record *add_record(uint32_t key)
{
	child_check(records_prepare(&store.arena, own_list(), 0) == 0);
	return records_add(&store.arena, own_list(), 0, key, (uint64_t[]){key, key, key, key});
}

static struct record *count_in_set(struct stats_set_rule rule, uint64_t amount)
{
	struct record *shard;

	child_check(stats_set_join_by_rule(&store, store.first_own, rule, &shard) == 0);
	stats_add(&shard->counters[0], amount);
	return shard;
}

static void add_event(uint64_t word)
{
	uint64_t entry[WORDS];

	FOR_EACH (each, entry)
		*each = word;
	stats_store_add_event(&store, store.first_own, entry);
}

/* Counts `amount` in each part of the store, and adds the records `amount` and `amount` + 100. */
static void count_everywhere(uint32_t amount)
{
	stats_slot *slab = store.own_bank->slab;

	stats_add(&slab[COUNTER], amount);
	stats_add(&slab[GAUGE], amount);
	add_record(amount);
	add_record(amount + 100);
	count_in_set(by_kind, amount);
	count_in_set(by_process, amount);
	add_event(amount);
}

/* Starts a process that becomes a writer, calls work(argument) and stops. */
static pid_t start_stopped_writer(void (*work)(uint32_t), uint32_t argument)
{
	pid_t child = fork_child();

	if (child == 0) {
		become_writer();
		work(argument);
		raise(SIGSTOP);
		_exit(0);
	}
	await_stop(child);
	return child;
}

static uint64_t total(unsigned int slot)
{
	uint64_t values[SLOTS];

	stats_store_read(&store, STATS_ALL_WRITERS, values);
	return values[slot];
}

/* The keys of all records, as text that lasts until the next call. */
static const char *listed_keys(void)
{
	static char text[256];
	struct stats_store_cursor cursor = {0};
	char *tail = text;

	*tail = '\0';
	while (stats_store_next(&store, &cursor) != NULL)
		tail += sprintf(tail, "%u ", cursor.key);
	return text;
}

/* The listed sets, as "NUMBER:MEMBERS=VALUE ...". The text lasts until the next call. */
static const char *listed_sets(void)
{
	static char text[256];
	struct stats_set_info info;
	char *tail = text;
	uint64_t value;

	*tail = '\0';
	for (uint32_t set = 0; (set = stats_sets_next(&store, set + 1, &info)) != 0;) {
		assert_ok(stats_set_read(&store, set, &value));
		tail += sprintf(tail, "%u:%u=%u ", set, info.members, (unsigned int)value);
	}
	return text;
}

static off_t bytes_on_disk(void)
{
	struct stat status;

	assert_ok(fstatat(directory.fd, STATS_STORE_FILE, &status, 0));
	assert_int_equal(status.st_mode & 0777, 0600);
	return status.st_blocks * 512;
}

static void killed_process_leaves_the_lists_and_the_gauge_but_not_the_counts(void **state)
{
	pid_t first = start_stopped_writer(count_everywhere, 2),
	      second = start_stopped_writer(count_everywhere, 1), third;
	uint64_t entry[WORDS];

	assert_string_equal(listed_keys(), "1 2 101 102 ");
	assert_string_equal(listed_sets(), "1:2=3 2:1=2 3:1=1 ");
	assert_int_equal(total(GAUGE), 3);
	kill_child(first);
	assert_string_equal(listed_keys(), "1 101 ");
	assert_string_equal(listed_sets(), "1:1=3 2:0=2 3:1=1 ");
	assert_int_equal(total(GAUGE), 1);
	assert_int_equal(total(COUNTER), 3);

	third = start_stopped_writer(count_everywhere, 4);
	assert_int_equal(stats_store_writer_count(&store), 2);
	assert_string_equal(listed_keys(), "1 4 101 104 ");
	assert_string_equal(listed_sets(), "1:2=7 2:0=2 3:1=1 4:1=4 ");
	assert_int_equal(total(GAUGE), 5);
	kill_child(second);
	kill_child(third);
	assert_string_equal(listed_keys(), "");
	assert_string_equal(listed_sets(), "2:0=2 3:0=1 4:0=4 ");
	assert_int_equal(total(GAUGE), 0);
	assert_int_equal(total(COUNTER), 7);
	assert_int_equal(stats_store_read_event(&store, 0, entry), 1);
	assert_int_equal(entry[0], 2);
	assert_int_equal(stats_store_read_event(&store, 3, entry), 3);
	assert_int_equal(entry[0], 4);
}

static void join_and_leave(uint32_t rounds)
{
	while (rounds-- > 0)
		stats_set_leave(&store, store.first_own, count_in_set(by_process, 1));
}

static void process_keeps_one_set_however_often_it_empties(void **state)
{
	kill_child(start_stopped_writer(join_and_leave, 1));
	kill_child(start_stopped_writer(join_and_leave, 3 * STATS_KEPT_SETS));
	assert_string_equal(listed_sets(), "1:0=1 2:0=3072 ");
}

static void restart_repeatedly(uint32_t times)
{
	while (times-- > 0) {
		become_writer();
		count_everywhere(1);
	}
}

static void processes_that_follow_each_other_take_no_more_room(void **state)
{
	struct stats_set_info info;
	unsigned int listed = 0;
	off_t bytes;

	kill_child(start_stopped_writer(restart_repeatedly, EVENT_LOG_LENGTH));
	bytes = bytes_on_disk();
	kill_child(start_stopped_writer(restart_repeatedly, STATS_KEPT_SETS));
	assert_int_equal(bytes_on_disk(), bytes);
	assert_int_equal(total(COUNTER), EVENT_LOG_LENGTH + STATS_KEPT_SETS);
	for (uint32_t set = 0; (set = stats_sets_next(&store, set + 1, &info)) != 0;)
		listed++;
	/*
	 * Half of the kept sets are by kind, which are not listed when empty. The last process's
	 * set is one more, since only the writer's next process empties it.
	 */
	assert_int_equal(listed, STATS_KEPT_SETS / 2 + 1);
}

static void stop_within_an_event(uint32_t unused)
{
	add_event(1);
	store.event_log[0].state |= store.first_own + 1;
}

static void fill_event_log(uint32_t entries)
{
	while (entries-- > 0)
		add_event(2);
}

static void event_that_is_being_written_is_skipped_until_its_writer_dies(void **state)
{
	pid_t other = start_stopped_writer(fill_event_log, 0),
	      stuck = start_stopped_writer(stop_within_an_event, 0);
	uint64_t entry[WORDS];

	kill_child(other);
	assert_int_equal(stats_store_read_event(&store, 0, entry), 0);
	kill_child(start_stopped_writer(fill_event_log, EVENT_LOG_LENGTH));
	assert_int_equal(stats_store_read_event(&store, EVENT_LOG_LENGTH + 1, entry),
			 EVENT_LOG_LENGTH + 2);
	assert_int_equal(store.event_log[0].words[0], 1);
	kill_child(stuck);
	kill_child(start_stopped_writer(fill_event_log, EVENT_LOG_LENGTH));
	assert_int_equal(stats_store_read_event(&store, 2 * EVENT_LOG_LENGTH + 1, entry),
			 2 * EVENT_LOG_LENGTH + 1);
}

static pid_t start_churning(void)
{
	pid_t child = fork_child();

	if (child != 0)
		return child;
	become_writer();
	for (uint32_t round = 0;; round++) {
		struct record *record = add_record((store.first_own + 1) << 24 | round % 65536);
		struct record *shard = count_in_set(by_kind, 1);

		join_and_leave(1);
		add_event(round);
		stats_set_leave(&store, store.first_own, shard);
		records_remove(&store.arena, own_list(), record);
	}
}

static void check_records_and_event_log(void)
{
	struct stats_store_cursor cursor = {0};
	const struct record *record;
	uint64_t words[WORDS];
	uint64_t number = store.head->last_event - 8;

	while ((record = stats_store_next(&store, &cursor)) != NULL)
		if (record_read(record, cursor.key, words, NULL, 0))
			assert_true(words[0] == cursor.key && words[3] == cursor.key);
	for (unsigned int i = 0; i < 16; i++) {
		number = stats_store_read_event(&store, number + 1, words);
		if (number == 0)
			break;
		assert_int_equal(words[0], words[WORDS - 1]);
	}
}

static void stops_and_kills_at_random_moments_block_and_break_nothing(void **state)
{
	pid_t keeper = start_stopped_writer(count_everywhere, 1), churners[CHURNERS];
	struct stats_set_info info;
	uint64_t seed = 1, last = 0, value;

	FOR_EACH (churner, churners)
		*churner = start_churning();
	for (unsigned int round = 0; round < KILLS; round++) {
		pid_t *victim = &churners[random_below(&seed, CHURNERS)];

		usleep(random_below(&seed, 1000));
		kill(*victim, SIGSTOP);
		await_stop(*victim);
		check_records_and_event_log();
		assert_ok(stats_set_read(&store, 1, &value));
		assert_true(value >= last);
		last = value;
		kill_child(*victim);
		*victim = start_churning();
	}
	FOR_EACH (churner, churners)
		kill_child(*churner);
	assert_true(last > 1);
	assert_string_equal(listed_keys(), "1 101 ");
	assert_int_equal(stats_sets_next(&store, 0, &info), 1);
	assert_int_equal(info.members, 1);
	assert_in_range(stats_store_writer_count(&store), 2, 1 + CHURNERS);
	kill_child(keeper);
}

static void file_of_an_unknown_format_is_refused_and_left_alone(void **state)
{
	struct stats_store other = {0};

	store.arena.head->format = STATS_STORE_FORMAT + 1;
	assert_ok(ftruncate(store.arena.descriptor, ARENA_HEAD_SIZE));
	assert_int_equal(stats_store_open(&other, &schema, directory.fd), -EPROTO);
	stats_store_close(&other);
	assert_int_equal(store.arena.head->format, STATS_STORE_FORMAT + 1);
	assert_int_equal(lseek(store.arena.descriptor, 0, SEEK_END), ARENA_HEAD_SIZE);
}

/* A limit on the size of files stands in for a full disk. */
static void run_out_of_room(uint32_t unused)
{
	struct record *shard;

	child_check(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
	child_check(records_prepare(&store.arena, own_list(), 0) == -EFBIG);
	child_check(stats_set_join(&store, store.first_own, 0, &shard) == -EFBIG);
	add_event(1);
}

static void lack_of_room_is_an_error_and_no_signal(void **state)
{
	kill_child(start_stopped_writer(run_out_of_room, 0));
	assert_int_equal(stats_store_read_event(&store, 0, (uint64_t[WORDS]){0}), 0);
}

static void reopen(void)
{
	stats_store_close(&store);
	store = (struct stats_store){0};
	assert_ok(stats_store_open(&store, &schema, directory.fd));
}

static void lowered_count_of_chunks_costs_no_count(void **state)
{
	pid_t first = start_stopped_writer(count_everywhere, 3);
	uint64_t chunks_in_use = store.arena.head->chunk_count;

	store.arena.head->chunk_count = 0;
	kill_child(start_stopped_writer(count_everywhere, 4));
	assert_true(store.arena.head->chunk_count > chunks_in_use);
	kill_child(first);
	reopen();
	assert_int_equal(total(COUNTER), 7);
}

static void junk_in_the_name_table_does_not_grow_the_file(void **state)
{
	struct stat before, after;

	store.head->name_table = 12345;
	assert_ok(fstat(store.arena.descriptor, &before));
	reopen();
	reopen();
	assert_ok(fstat(store.arena.descriptor, &after));
	assert_int_equal(after.st_size, before.st_size);
}

TOPIC("stats_file", fixture_test(killed_process_leaves_the_lists_and_the_gauge_but_not_the_counts),
      fixture_test(process_keeps_one_set_however_often_it_empties),
      fixture_test(processes_that_follow_each_other_take_no_more_room),
      fixture_test(event_that_is_being_written_is_skipped_until_its_writer_dies),
      fixture_test(stops_and_kills_at_random_moments_block_and_break_nothing),
      fixture_test(file_of_an_unknown_format_is_refused_and_left_alone),
      fixture_test(lowered_count_of_chunks_costs_no_count),
      fixture_test(junk_in_the_name_table_does_not_grow_the_file),
      fixture_test(lack_of_room_is_an_error_and_no_signal))
