/* SPDX-License-Identifier: BSD-3-Clause */
/* The settings and shared counts of a statistics file, while its writers are killed. */
#include "processes.h"
#include "stats/setting.h"

#define WORDS (STATS_SETTING_SIZE / sizeof(uint64_t))
#define KILLS 40

static const struct stats_counter counters[] = {{.name = "counter"}};
static const struct stats_schema schema = {.counters = counters, .slot_count = 1};
static struct test_directory directory;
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

static void write_needs_the_current_version_and_clears_the_state(void **state)
{
	struct stats_setting setting;
	uint32_t value = 1;

	setting = stats_setting_read(&store, SETTING_CC, &value, sizeof(value));
	assert_int_equal(setting.version, 0);
	assert_int_equal(value, 0);
	for (uint32_t i = 1; i <= 20; i++) {
		assert_ok(stats_setting_write(&store, SETTING_CC, setting.version, &i, sizeof(i)));
		assert_int_equal(
			stats_setting_write(&store, SETTING_CC, setting.version, &value, sizeof(i)),
			-EAGAIN);
		setting = stats_setting_read(&store, SETTING_CC, &value, sizeof(value));
		assert_int_equal(value, i);
		assert_int_equal(atomic_fetch_add(setting.state, 1), 0);
		assert_int_equal(stats_setting_changes(&store), i);
	}
	assert_int_equal(stats_setting_read(&store, SETTING_BOTTLENECK, &value, 4).version, 0);
}

/* Every word of the value is the number of writes so far. */
static pid_t start_writer(void)
{
	pid_t pid = fork();

	if (pid != 0)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;) {
		uint64_t words[WORDS];
		uint32_t seen =
			stats_setting_read(&store, SETTING_CC, words, sizeof(words)).version;

		for (size_t i = 0; i < WORDS; i++)
			words[i]++;
		stats_setting_write(&store, SETTING_CC, seen, words, sizeof(words));
	}
}

static void killed_writer_leaves_a_whole_value_and_holds_up_no_other(void **state)
{
	uint64_t words[WORDS] = {0};

	for (unsigned int kills = 0; kills < KILLS; kills++) {
		uint64_t goal = words[0] + 200;
		pid_t writers[] = {start_writer(), start_writer()};

		while (words[0] < goal) {
			uint64_t before = words[0];

			stats_setting_read(&store, SETTING_CC, words, sizeof(words));
			assert_true(words[0] >= before);
			assert_memory_equal(words, words + 1, sizeof(words) - sizeof(*words));
		}
		FOR_EACH (writer, writers) {
			kill(*writer, SIGKILL);
			waitpid(*writer, NULL, 0);
		}
		stats_setting_read(&store, SETTING_CC, words, sizeof(words));
	}
}

static uint32_t count_for(uint32_t key)
{
	_Atomic uint64_t *count;

	assert_ok(stats_shared_count(&store, key, &count));
	return (uint32_t)atomic_fetch_add(count, 1);
}

static void each_of_the_latest_keys_has_a_count_of_its_own(void **state)
{
	for (uint32_t key = 1; key <= 9 * STATS_SHARED_COUNTS; key++) {
		assert_int_equal(count_for(key), 0);
		if (key >= STATS_SHARED_COUNTS)
			assert_int_equal(count_for(key - STATS_SHARED_COUNTS + 1), 1);
	}
}

TOPIC("stats_settings", fixture_test(write_needs_the_current_version_and_clears_the_state),
      fixture_test(killed_writer_leaves_a_whole_value_and_holds_up_no_other),
      fixture_test(each_of_the_latest_keys_has_a_count_of_its_own))
