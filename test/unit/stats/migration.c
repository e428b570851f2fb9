/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * The migration of a file of format 2, while processes are killed, race or run out of disk.
 * test/verbs/test_migration.py checks every counter, on files that the first release made.
 */
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/resource.h>

#include "base/file_lock.h"
#include "processes.h"
#include "stats/set.h"

/* Format 2, stated here a second time so that the test does not trust migrate.c. */
#define OLD_FORMAT UINT64_C(0x02020c8087340180)
#define OLD_CHUNK_COUNT_AT 8
#define OLD_WRITER_COUNT_AT 128
#define OLD_ENABLED_AT 256
#define OLD_WRITER_AT(writer) (512 + 640 * (writer))
#define OLD_SLAB_AT(writer) (OLD_WRITER_AT(1024) + 1664 * (writer))
#define OLD_SHARDS_OFFSET 48 /* in a writer */
#define OLD_FIXED_SIZE (OLD_SLAB_AT(1024) + 4096 * 256 - 128)
#define OLD_SET_SLOTS 135
#define OLD_SENT_PKTS 0
#define OLD_RDMA_TX_BYTES 50
#define OLD_PAGE_FAULTS 192

#define OLD_WRITERS 3
#define RACERS 8
#define BLOCK 4096

enum {
	TX_BYTES,
	SENT,
	FAULTS,
	SLOTS
};

static const struct stats_counter counters[SLOTS] = {
	[TX_BYTES] = {.name = "rdma_tx_bytes"},
	[SENT] = {.name = "sent_pkts"},
	[FAULTS] = {.name = "page_faults"},
};
static const struct stats_schema schema = {.counters = counters,
					   .slot_count = SLOTS,
					   .record_slots = {[LIST_OF_SHARDS] = {TX_BYTES, 2}}};
static struct test_directory directory;
static struct arena old_file;

static int setup(void **state)
{
	old_file = (struct arena){0};
	return test_directory_create(&directory);
}

static int teardown(void **state)
{
	arena_close(&old_file);
	return test_directory_remove(&directory);
}

static uint64_t *old_word(size_t offset)
{
	return (uint64_t *)((char *)old_file.head + offset);
}

/* Each old writer has 1, 10 and 100 in three counters, and 2 and 20 in a shard of set 1. */
static void make_old_file(void)
{
	struct stats_set_info attrs = {.rule = {.mode = 2, .by_process = true}, .members = 1};

	arena_close(&old_file);
	unlinkat(directory.fd, STATS_STORE_FILE, 0);
	assert_ok(arena_map(&old_file, directory.fd, STATS_STORE_FILE, OLD_FIXED_SIZE));
	assert_ok(arena_reserve(&old_file, (char *)old_file.head + old_file.size - 1, 1));
	*old_word(0) = OLD_FORMAT;
	*old_word(OLD_WRITER_COUNT_AT) = OLD_WRITERS;
	*old_word(OLD_ENABLED_AT) = UINT64_C(1) << OLD_RDMA_TX_BYTES;
	for (unsigned int i = 0; i < OLD_WRITERS; i++) {
		struct records *shards = (void *)old_word(OLD_WRITER_AT(i) + OLD_SHARDS_OFFSET);
		uint64_t *slab = old_word(OLD_SLAB_AT(i));
		struct record *shard;

		slab[OLD_SENT_PKTS] = 1;
		slab[OLD_RDMA_TX_BYTES] = 10;
		slab[OLD_PAGE_FAULTS] = 100;
		assert_ok(records_prepare(&old_file, shards, OLD_SET_SLOTS));
		shard = records_add(&old_file, shards, OLD_SET_SLOTS, 1, &attrs);
		shard->counters[OLD_SENT_PKTS] = 2;
		shard->counters[OLD_RDMA_TX_BYTES] = 20;
	}
}

/* Opens the file as a writer, and counts one packet. Returns 0 or a negative errno. */
static int open_and_send_one(void)
{
	struct stats_store store = {0};
	int error = stats_store_open(&store, &schema, directory.fd);

	if (error == 0)
		error = stats_store_add_writer(&store);
	if (error == 0)
		stats_add(&store.own_bank->slab[SENT], 1);
	stats_store_close(&store);
	return error;
}

static void assert_all_is_there(uint64_t new_packets, bool tx_bytes_is_on)
{
	struct stats_store store = {0};
	uint64_t values[SLOTS];

	assert_ok(stats_store_open(&store, &schema, directory.fd));
	assert_int_equal(*old_word(0), STATS_STORE_FORMAT);
	stats_store_read(&store, STATS_ALL_WRITERS, values);
	assert_int_equal(values[SENT], 3 + new_packets);
	assert_int_equal(values[TX_BYTES], 30);
	assert_int_equal(values[FAULTS], 300);
	assert_ok(stats_set_read(&store, 1, values));
	assert_int_equal(values[SENT], 6);
	assert_int_equal(values[TX_BYTES], 60);
	assert_int_equal(stats_store_is_enabled(&store, TX_BYTES), tx_bytes_is_on);
	assert_false(stats_store_is_enabled(&store, SENT));
	stats_store_close(&store);
}

static void reader_or_writer_migrates_the_file_once(void **state)
{
	make_old_file();
	assert_all_is_there(0, true);
	assert_all_is_there(0, true);
	make_old_file();
	assert_ok(open_and_send_one());
	assert_all_is_there(1, true);
}

static void running_old_process_keeps_its_file_until_it_ends(void **state)
{
	const off_t lock_of_writer_1 = 2;

	make_old_file();
	assert_ok(file_lock_try(old_file.descriptor, lock_of_writer_1));
	assert_int_equal(open_and_send_one(), -EBUSY);
	assert_int_equal(*old_word(0), OLD_FORMAT);

	old_word(OLD_SLAB_AT(1))[OLD_SENT_PKTS] += 5;
	file_lock_release(old_file.descriptor, lock_of_writer_1);
	assert_all_is_there(5, true);
}

static void old_process_that_is_starting_during_the_migration_gets_no_writer(void **state)
{
	struct stats_store store = {0};

	make_old_file();
	assert_ok(stats_store_open(&store, &schema, directory.fd));
	for (off_t writer = 0; writer < 1024; writer++)
		assert_int_equal(file_lock_try(old_file.descriptor, 2 * writer), -EAGAIN);
	stats_store_close(&store);
}

/* Starts a reader that opens the file, under ptrace, and stopped before its first system call. */
static pid_t start_traced_reader(void)
{
	pid_t child = fork_child();
	int status;

	if (child == 0) {
		struct stats_store store = {0};

		child_check(ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0);
		raise(SIGSTOP);
		_exit(stats_store_open(&store, &schema, directory.fd) != 0);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	if (!WIFSTOPPED(status))
		skip_because("ptrace is not allowed");
	return child;
}

/*
 * Runs the child up to its next entry to or return from a system call, `stops` times. Returns false
 * if the child ended first. A system call lies between any two of the migration's steps.
 */
static bool run_for(pid_t child, unsigned int stops)
{
	for (unsigned int i = 0; i < stops; i++) {
		int status;

		assert_ok(ptrace(PTRACE_SYSCALL, child, NULL, NULL));
		assert_int_equal(waitpid(child, &status, 0), child);
		if (!WIFSTOPPED(status)) {
			assert_int_equal(status, 0);
			return false;
		}
	}
	return true;
}

static void next_process_finishes_for_one_that_was_killed_at_any_step(void **state)
{
	unsigned int half_done = 0;

	for (unsigned int stops = 0;; stops++) {
		pid_t child;

		runner_case("killed at stop %u", stops);
		make_old_file();
		child = start_traced_reader();
		if (!run_for(child, stops))
			break;
		kill_child(child);
		if (*old_word(0) != OLD_FORMAT && *old_word(0) != STATS_STORE_FORMAT)
			half_done++;
		assert_ok(open_and_send_one());
		assert_all_is_there(1, true);
	}
	assert_true(half_done > 2 * OLD_WRITERS);
}

static void process_that_is_stopped_at_any_step_blocks_nobody_and_undoes_nothing(void **state)
{
	for (unsigned int stops = 0;; stops++) {
		struct stats_store store = {0};
		pid_t child;

		runner_case("stopped at stop %u", stops);
		make_old_file();
		child = start_traced_reader();
		if (!run_for(child, stops))
			break;
		assert_ok(open_and_send_one());
		assert_ok(stats_store_open(&store, &schema, directory.fd));
		stats_store_set_enabled(&store, TX_BYTES, false);
		stats_store_close(&store);
		assert_false(run_for(child, UINT32_MAX));
		assert_all_is_there(1, false);
	}
}

static void processes_that_start_at_once_count_the_old_values_once(void **state)
{
	for (unsigned int round = 0; round < 20; round++) {
		pid_t racers[RACERS];
		int gate[2];
		char byte;

		make_old_file();
		assert_ok(pipe(gate));
		FOR_EACH (racer, racers) {
			*racer = fork_child();
			if (*racer != 0)
				continue;
			close(gate[1]);
			child_check(read(gate[0], &byte, 1) == 0);
			_exit(open_and_send_one() != 0);
		}
		close(gate[0]);
		close(gate[1]);
		FOR_EACH (racer, racers)
			await_success(*racer);
		assert_all_is_there(RACERS, true);
	}
}

/* A limit on the size of files stands in for a full disk. */
static void full_disk_is_an_error_and_loses_nothing(void **state)
{
	unsigned int pages;

	for (pages = 0;; pages++) {
		pid_t child;
		int status;

		runner_case("room for %u pages", pages);
		make_old_file();
		child = fork_child();
		if (child == 0) {
			rlim_t limit =
				lseek(old_file.descriptor, 0, SEEK_END) + (rlim_t)pages * BLOCK;

			child_check(setrlimit(RLIMIT_FSIZE, &(struct rlimit){limit, limit}) == 0);
			_exit(-open_and_send_one());
		}
		assert_int_equal(waitpid(child, &status, 0), child);
		if (status == 0)
			break;
		assert_true(WIFEXITED(status));
		assert_int_equal(WEXITSTATUS(status), EFBIG);
		assert_all_is_there(0, true);
	}
	assert_true(pages > OLD_WRITERS);
	assert_all_is_there(1, true);
}

static void wrong_counts_of_writers_and_chunks_lose_nothing(void **state)
{
	const uint64_t chunk_counts[] = {0, UINT64_MAX};

	FOR_EACH (chunk_count, chunk_counts) {
		make_old_file();
		*old_word(OLD_WRITER_COUNT_AT) = UINT32_MAX;
		*old_word(OLD_CHUNK_COUNT_AT) = *chunk_count;
		assert_ok(open_and_send_one());
		assert_all_is_there(1, true);
	}
}

static void truncated_file_keeps_what_is_left(void **state)
{
	struct stats_store store = {0};
	uint64_t values[SLOTS];

	make_old_file();
	assert_ok(ftruncate(old_file.descriptor, OLD_SLAB_AT(2)));
	assert_ok(open_and_send_one());
	assert_ok(stats_store_open(&store, &schema, directory.fd));
	stats_store_read(&store, STATS_ALL_WRITERS, values);
	assert_int_equal(values[SENT], 2 + 1);
	assert_int_equal(values[FAULTS], 200);
	assert_int_equal(stats_set_read(&store, 1, values), -ENOENT);
	stats_store_close(&store);
}

static void junk_in_the_old_shards_spares_the_ports_counts(void **state)
{
	uint64_t seed = 1;

	for (unsigned int round = 0; round < 100; round++) {
		struct stats_store store = {0};
		uint64_t values[SLOTS];
		size_t first, end;

		runner_case("round %u", round);
		make_old_file();
		first = (old_file.size / BLOCK + 1) * BLOCK;
		end = lseek(old_file.descriptor, 0, SEEK_END);
		for (unsigned int i = 0; i < 500; i++) {
			size_t offset = first + (size_t)random_below(&seed, (end - first) / 8) * 8;

			/* Half of these look like references to a record. */
			*old_word(offset) =
				(first + random_below(&seed, end - first)) & ~UINT64_C(6);
		}
		assert_ok(open_and_send_one());
		assert_ok(stats_store_open(&store, &schema, directory.fd));
		stats_store_read(&store, STATS_ALL_WRITERS, values);
		assert_int_equal(values[SENT], 3 + 1);
		assert_int_equal(values[FAULTS], 300);
		stats_store_close(&store);
	}
}

TOPIC("stats_migration", fixture_test(reader_or_writer_migrates_the_file_once),
      fixture_test(running_old_process_keeps_its_file_until_it_ends),
      fixture_test(old_process_that_is_starting_during_the_migration_gets_no_writer),
      fixture_test(next_process_finishes_for_one_that_was_killed_at_any_step),
      fixture_test(process_that_is_stopped_at_any_step_blocks_nobody_and_undoes_nothing),
      fixture_test(processes_that_start_at_once_count_the_old_values_once),
      fixture_test(full_disk_is_an_error_and_loses_nothing),
      fixture_test(wrong_counts_of_writers_and_chunks_lose_nothing),
      fixture_test(truncated_file_keeps_what_is_left),
      fixture_test(junk_in_the_old_shards_spares_the_ports_counts))
