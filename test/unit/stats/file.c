/* SPDX-License-Identifier: BSD-3-Clause */
/* A ledger that processes share, and that they are stopped and killed on. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runner.h"
#include "stats/event_log.h"
#include "stats/set.h"

#define WORDS (EVENT_LOG_ENTRY / sizeof(uint64_t))
#define CHURNERS 3
#define KILLS 150
#define assert_ok(call) assert_int_equal(call, 0)

enum {
	COUNTER,
	GAUGE,
	SLOTS
};

static const struct stats_store_layout shape = {1, SLOTS, 1, GAUGE, 0, 0};
static const struct stats_set_rule by_kind = {1, 2, false}, by_process = {2, 0, true};
static char path[32];
static int directory;
/* The test's own is a reader's; a child's has an account. */
static struct stats_store stats_store;

static int setup(void **state)
{
	strcpy(path, "/tmp/uroce-ledger-XXXXXX");
	directory = open(mkdtemp(path), O_DIRECTORY);
	stats_store = (struct stats_store){0};
	return stats_store_open(&stats_store, &shape, directory);
}

static int teardown(void **state)
{
	stats_store_close(&stats_store);
	unlinkat(directory, STATS_STORE_FILE, 0);
	close(directory);
	return rmdir(path);
}

/* For a child, where cmocka can't fail a test. */
static void must(int error)
{
	if (error != 0)
		_exit(1);
}

static void enrol(void)
{
	stats_store_close(&stats_store);
	stats_store = (struct stats_store){0};
	must(stats_store_open(&stats_store, &shape, directory)
		     ?: stats_store_add_writer(&stats_store));
}

static struct records *own_list(void)
{
	return &stats_store.writers[stats_store.first_own].lists[0];
}

static struct record *add_record(uint32_t key)
{
	must(records_prepare(&stats_store.store, own_list(), 0));
	return records_add(&stats_store.store, own_list(), 0, key,
			   (uint64_t[]){key, key, key, key});
}

static struct record *count_in_set(struct stats_set_rule rule, uint64_t amount)
{
	struct record *share;

	must(stats_set_join_like(&stats_store, stats_store.first_own, rule, &share));
	stats_add(&share->counters[0], amount);
	return share;
}

static void add_entry(uint64_t word)
{
	uint64_t entry[WORDS];

	FOR_EACH (each, entry)
		*each = word;
	stats_store_add_event(&stats_store, stats_store.first_own, entry);
}

/* Leaves `amount` in each part of the ledger, and the records `amount` and `amount` + 100. */
static void leave_traces(uint32_t amount)
{
	stats_slot *slab = stats_slab(&stats_store.slabs, stats_store.first_own);

	stats_add(&slab[COUNTER], amount);
	stats_add(&slab[GAUGE], amount);
	add_record(amount);
	add_record(amount + 100);
	count_in_set(by_kind, amount);
	count_in_set(by_process, amount);
	add_entry(amount);
}

static pid_t fork_child(void)
{
	pid_t child = fork();

	assert_true(child >= 0);
	if (child == 0)
		prctl(PR_SET_PDEATHSIG, SIGKILL);
	return child;
}

static void await_stop(pid_t child)
{
	int status;

	assert_int_equal(waitpid(child, &status, WUNTRACED), child);
	assert_true(WIFSTOPPED(status));
}

/* A process that has done its work, and is stopped. */
static pid_t start(void (*work)(uint32_t), uint32_t argument)
{
	pid_t child = fork_child();

	if (child == 0) {
		enrol();
		work(argument);
		raise(SIGSTOP);
		_exit(0);
	}
	await_stop(child);
	return child;
}

static void end(pid_t child)
{
	int status;

	kill(child, SIGKILL);
	assert_int_equal(waitpid(child, &status, 0), child);
	assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
}

static uint64_t total(unsigned int slot)
{
	uint64_t values[SLOTS];

	stats_store_read(&stats_store, -1, values);
	return values[slot];
}

/* Both texts last until the next call. */
static const char *keys(void)
{
	static char text[256];
	struct stats_store_cursor cursor = {0};
	char *tail = text;

	*tail = '\0';
	while (stats_store_next(&stats_store, &cursor) != NULL)
		tail += sprintf(tail, "%u ", cursor.key);
	return text;
}

/* As "NUMBER:MEMBERS=VALUE ...". */
static const char *sets(void)
{
	static char text[256];
	struct stats_set_info info;
	char *tail = text;
	uint64_t value;

	*tail = '\0';
	for (uint32_t set = 0; (set = stats_sets_next(&stats_store, set + 1, &info)) != 0;) {
		assert_ok(stats_set_read(&stats_store, set, &value));
		tail += sprintf(tail, "%u:%u=%u ", set, info.members, (unsigned int)value);
	}
	return text;
}

static off_t bytes_on_disk(void)
{
	struct stat status;

	assert_ok(fstatat(directory, STATS_STORE_FILE, &status, 0));
	assert_int_equal(status.st_mode & 0777, 0600);
	return status.st_blocks * 512;
}

static void killed_process_leaves_the_lists_and_the_gauge_but_not_the_counts(void **state)
{
	pid_t first = start(leave_traces, 2), second = start(leave_traces, 1), third;
	uint64_t entry[WORDS];

	assert_string_equal(keys(), "1 2 101 102 ");
	assert_string_equal(sets(), "1:2=3 2:1=2 3:1=1 ");
	assert_int_equal(total(GAUGE), 3);
	end(first);
	assert_string_equal(keys(), "1 101 ");
	assert_string_equal(sets(), "1:1=3 2:0=2 3:1=1 ");
	assert_int_equal(total(GAUGE), 1);
	assert_int_equal(total(COUNTER), 3);

	third = start(leave_traces, 4);
	assert_int_equal(stats_store_writer_count(&stats_store), 2);
	assert_string_equal(keys(), "1 4 101 104 ");
	assert_string_equal(sets(), "1:2=7 2:0=2 3:1=1 4:1=4 ");
	assert_int_equal(total(GAUGE), 5);
	end(second);
	end(third);
	assert_string_equal(keys(), "");
	assert_string_equal(sets(), "2:0=2 3:0=1 4:0=4 ");
	assert_int_equal(total(GAUGE), 0);
	assert_int_equal(total(COUNTER), 7);
	assert_int_equal(stats_store_read_events(&stats_store, 0, entry), 1);
	assert_int_equal(entry[0], 2);
	assert_int_equal(stats_store_read_events(&stats_store, 3, entry), 3);
	assert_int_equal(entry[0], 4);
}

static void come_and_go(uint32_t rounds)
{
	while (rounds-- > 0)
		stats_set_leave(&stats_store, stats_store.first_own, count_in_set(by_process, 1));
}

static void process_keeps_one_set_however_often_it_empties(void **state)
{
	end(start(come_and_go, 1));
	end(start(come_and_go, 3 * STATS_KEPT_SETS));
	assert_string_equal(sets(), "1:0=1 2:0=3072 ");
}

static void succeed_itself(uint32_t times)
{
	while (times-- > 0) {
		enrol();
		leave_traces(1);
	}
}

static void processes_that_follow_each_other_take_no_more_room(void **state)
{
	struct stats_set_info info;
	unsigned int listed = 0;
	off_t bytes;

	end(start(succeed_itself, EVENT_LOG_LENGTH));
	bytes = bytes_on_disk();
	end(start(succeed_itself, STATS_KEPT_SETS));
	assert_int_equal(bytes_on_disk(), bytes);
	assert_int_equal(total(COUNTER), EVENT_LOG_LENGTH + STATS_KEPT_SETS);
	for (uint32_t set = 0; (set = stats_sets_next(&stats_store, set + 1, &info)) != 0;)
		listed++;
	/* Every other set that emptied was one by kind, and the last process's waits for a
	 * successor. */
	assert_int_equal(listed, STATS_KEPT_SETS / 2 + 1);
}

static void stand_in_an_entry(uint32_t unused)
{
	add_entry(1);
	stats_store.event_log[0].state |= stats_store.first_own + 1;
}

static void fill_event_log(uint32_t entries)
{
	while (entries-- > 0)
		add_entry(2);
}

static void entry_that_is_being_written_is_passed_over_until_its_writer_dies(void **state)
{
	pid_t other = start(fill_event_log, 0), stuck = start(stand_in_an_entry, 0);
	uint64_t entry[WORDS];

	end(other);
	assert_int_equal(stats_store_read_events(&stats_store, 0, entry), 0);
	end(start(fill_event_log, EVENT_LOG_LENGTH));
	assert_int_equal(stats_store_read_events(&stats_store, EVENT_LOG_LENGTH + 1, entry),
			 EVENT_LOG_LENGTH + 2);
	assert_int_equal(stats_store.event_log[0].words[0], 1);
	end(stuck);
	end(start(fill_event_log, EVENT_LOG_LENGTH));
	assert_int_equal(stats_store_read_events(&stats_store, 2 * EVENT_LOG_LENGTH + 1, entry),
			 2 * EVENT_LOG_LENGTH + 1);
}

static pid_t start_churning(void)
{
	pid_t child = fork_child();

	if (child != 0)
		return child;
	enrol();
	for (uint32_t round = 0;; round++) {
		struct record *record =
			add_record((stats_store.first_own + 1) << 24 | round % 65536);
		struct record *share = count_in_set(by_kind, 1);

		come_and_go(1);
		add_entry(round);
		stats_set_leave(&stats_store, stats_store.first_own, share);
		records_remove(&stats_store.store, own_list(), record);
	}
}

static void check_records_and_event_log(void)
{
	struct stats_store_cursor cursor = {0};
	const struct record *record;
	uint64_t words[WORDS];
	unsigned int count = 0;

	while ((record = stats_store_next(&stats_store, &cursor)) != NULL)
		if (record_read(record, cursor.key, words, NULL, 0))
			assert_true(words[0] == cursor.key && words[3] == cursor.key);
	for (uint64_t number = stats_store.head->last_entry - 8;
	     count++ < 16 &&
	     (number = stats_store_read_events(&stats_store, number + 1, words)) != 0;)
		assert_int_equal(words[0], words[WORDS - 1]);
}

static void stops_and_kills_at_random_moments_block_and_break_nothing(void **state)
{
	pid_t keeper = start(leave_traces, 1), churners[CHURNERS];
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
		assert_ok(stats_set_read(&stats_store, 1, &value));
		assert_true(value >= last);
		last = value;
		end(*victim);
		*victim = start_churning();
	}
	FOR_EACH (churner, churners)
		end(*churner);
	assert_true(last > 1);
	assert_string_equal(keys(), "1 101 ");
	assert_int_equal(stats_sets_next(&stats_store, 0, &info), 1);
	assert_int_equal(info.members, 1);
	assert_in_range(stats_store_writer_count(&stats_store), 2, 1 + CHURNERS);
	end(keeper);
}

static void file_of_another_version_is_refused(void **state)
{
	struct stats_store_layout newer = shape;
	struct stats_store other = {0};

	newer.version++;
	assert_int_equal(stats_store_open(&other, &newer, directory), -EPROTO);
	newer = shape;
	newer.labels++;
	assert_int_equal(stats_store_open(&other, &newer, directory), -EPROTO);
	stats_store_close(&other);
}

/* A limit on the size of files stands in for a full disk. */
static void run_out_of_room(uint32_t unused)
{
	struct record *share;

	must(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}));
	must(records_prepare(&stats_store.store, own_list(), 0) + EFBIG);
	must(stats_set_join(&stats_store, stats_store.first_own, 0, &share) + EFBIG);
	add_entry(1);
}

static void lack_of_room_is_an_error_and_no_signal(void **state)
{
	end(start(run_out_of_room, 0));
	assert_int_equal(stats_store_read_events(&stats_store, 0, (uint64_t[WORDS]){0}), 0);
}

TOPIC("stats_ledger",
      fixture_test(killed_process_leaves_the_lists_and_the_gauge_but_not_the_counts),
      fixture_test(process_keeps_one_set_however_often_it_empties),
      fixture_test(processes_that_follow_each_other_take_no_more_room),
      fixture_test(entry_that_is_being_written_is_passed_over_until_its_writer_dies),
      fixture_test(stops_and_kills_at_random_moments_block_and_break_nothing),
      fixture_test(file_of_another_version_is_refused),
      fixture_test(lack_of_room_is_an_error_and_no_signal))
