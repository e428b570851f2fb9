/* SPDX-License-Identifier: BSD-3-Clause */
/* A group's snapshot and its optional counters. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "runner.h"
#include "stats/group.h"

/* The first counter is mandatory, and the others are optional. */
#define COUNT 130
#define THREADS 4
#define assert_ok(call) assert_int_equal(call, 0)
#define INDICES(...) (const unsigned int[]){__VA_ARGS__}, COUNT_OF(((unsigned int[]){__VA_ARGS__}))

static struct uroce_stat_desc descs[COUNT];
static _Atomic uint64_t now;

/* A fake provider. Its fields are not atomic, so ThreadSanitizer shows if two threads call the
 * provider at once. */
static struct fake {
	struct uroce_stats_group *group;
	uint64_t reads; /* each value is the number of the read that gave it */
	int error;
	uint64_t duration;
	bool gated; /* a read posts `entered`, and waits for `gate` */
	sem_t entered, gate;
	bool on[COUNT];
	unsigned int refused_index; /* the index whose `modify` fails, or 0 */
	unsigned int modifies, needless_modifies;
} fakes[2], *const fake = fakes;

static uint64_t read_clock(void *context)
{
	return now;
}

static int read_fake(const struct uroce_stats_provider *provider, int engine, uint64_t *values)
{
	struct fake *self = provider->context;

	if (self->gated) {
		sem_post(&self->entered);
		sem_wait(&self->gate);
	}
	self->reads++;
	now += self->duration;
	for (unsigned int i = 0; i < COUNT; i++)
		values[i] = self->reads;
	return self->error;
}

static int modify_fake(const struct uroce_stats_provider *provider, unsigned int index, bool on)
{
	struct fake *self = provider->context;

	if (index == self->refused_index)
		return -EIO;
	self->modifies++;
	self->needless_modifies += self->on[index] == on;
	self->on[index] = on;
	return 0;
}

static int setup(void **state)
{
	now = 0;
	FOR_EACH (desc, descs)
		*desc = (struct uroce_stat_desc){"name", desc == descs ? 0 : UROCE_STAT_OPTIONAL, 0,
						 "events", "Help"};
	FOR_EACH (each, fakes) {
		*each = (struct fake){0};
		sem_init(&each->entered, 0, 0);
		sem_init(&each->gate, 0, 0);
		each->group = stats_group_create(&(struct uroce_stats_provider){"fake", descs,
										COUNT, read_fake,
										modify_fake, each},
						 &(struct uroce_clock){.now = read_clock});
	}
	return 0;
}

static int teardown(void **state)
{
	FOR_EACH (each, fakes) {
		assert_int_equal(each->needless_modifies, 0);
		stats_group_destroy(each->group);
	}
	return 0;
}

/* The number of the provider's read that the values came from, 0 if mixed, or an error. */
static intptr_t read_of(struct fake *which, int engine)
{
	uint64_t values[COUNT];
	int error = uroce_stats_read(which->group, engine, values);

	if (error != 0)
		return error;
	return values[0] == values[COUNT - 1] ? (intptr_t)values[0] : 0;
}

static intptr_t snapshot(void)
{
	return read_of(fake, UROCE_STATS_ALL_ENGINES);
}

#define assert_cache(expected_refreshes, expected_hits)                                            \
	do {                                                                                       \
		assert_int_equal(uroce_stats_cache(fake->group).refreshes, expected_refreshes);    \
		assert_int_equal(uroce_stats_cache(fake->group).hits, expected_hits);              \
	} while (0)

static void snapshot_lives_ten_ms_however_often_it_is_read(void **state)
{
	assert_int_equal(uroce_stats_cache(fake->group).lifespan_ms, 10);
	assert_int_equal(snapshot(), 1);
	now = 5 * MS;
	assert_int_equal(snapshot(), 1);
	now = 10 * MS - 1;
	assert_int_equal(snapshot(), 1);
	now = 10 * MS;
	assert_int_equal(snapshot(), 2);
	assert_cache(2, 2);
}

static void lifespan_runs_from_always_fresh_to_ten_seconds(void **state)
{
	assert_ok(uroce_stats_set_lifespan(fake->group, 0));
	assert_int_equal(snapshot(), 1);
	assert_int_equal(snapshot(), 2);
	assert_ok(uroce_stats_set_lifespan(fake->group, 10000));
	assert_int_equal(snapshot(), 3);
	assert_int_equal(uroce_stats_set_lifespan(fake->group, 10001), -EINVAL);
	assert_int_equal(uroce_stats_cache(fake->group).lifespan_ms, 10000);
	now = 10 * SECONDS - 1;
	assert_int_equal(snapshot(), 3);
	now++;
	assert_int_equal(snapshot(), 4);
	assert_cache(4, 1);
}

static void slow_refresh_is_not_born_stale(void **state)
{
	fake->duration = SECONDS;
	assert_int_equal(snapshot(), 1);
	now += 10 * MS - 1;
	assert_int_equal(snapshot(), 1);
}

static void switch_or_new_lifespan_discards_the_snapshot(void **state)
{
	assert_int_equal(snapshot(), 1);
	assert_ok(uroce_stats_set_lifespan(fake->group, 500));
	assert_int_equal(snapshot(), 2);
	assert_ok(uroce_stats_switch(fake->group, INDICES(1), true));
	assert_int_equal(snapshot(), 3);
	assert_ok(uroce_stats_switch(fake->group, INDICES(1), false));
	assert_int_equal(snapshot(), 4);
	assert_int_equal(snapshot(), 4);
}

static void one_engines_values_are_fresh_and_leave_the_snapshot(void **state)
{
	assert_int_equal(snapshot(), 1);
	assert_int_equal(read_of(fake, 0), 2);
	assert_int_equal(read_of(fake, 0), 3);
	assert_int_equal(snapshot(), 1);
}

static void failure_is_not_kept_and_stays_in_its_group(void **state)
{
	assert_int_equal(snapshot(), 1);
	now = 10 * MS;
	fake->error = -EIO;
	assert_int_equal(snapshot(), -EIO);
	assert_int_equal(snapshot(), -EIO);
	assert_int_equal(read_of(&fakes[1], UROCE_STATS_ALL_ENGINES), 1);
	fake->error = 0;
	assert_int_equal(snapshot(), 4);
	assert_cache(4, 0);
}

static void *read_in_thread(void *which)
{
	return (void *)read_of(which, UROCE_STATS_ALL_ENGINES);
}

static void assert_returns(pthread_t thread, intptr_t expected)
{
	struct timespec deadline = {time(NULL) + 30, 0};
	void *result;

	assert_ok(pthread_timedjoin_np(thread, &result, &deadline));
	assert_int_equal((intptr_t)result, expected);
}

static void readers_share_a_slow_refresh_which_delays_no_other_group(void **state)
{
	pthread_t readers[THREADS], other;

	fake->gated = true;
	FOR_EACH (reader, readers)
		assert_ok(pthread_create(reader, NULL, read_in_thread, fake));
	sem_wait(&fake->entered);
	assert_ok(pthread_create(&other, NULL, read_in_thread, &fakes[1]));
	assert_returns(other, 1);
	/* Let the other readers arrive. Each could pass the gate, so a needless refresh shows. */
	usleep(20000);
	for (unsigned int i = 0; i < THREADS; i++)
		sem_post(&fake->gate);
	FOR_EACH (reader, readers)
		assert_returns(*reader, 1);
	assert_cache(1, THREADS - 1);
}

/* The optional counters that are on, as in "1 64". The provider must agree. */
static const char *enabled(void)
{
	static char text[4 * COUNT];
	char *end = text;

	*end = '\0';
	assert_true(uroce_stats_is_enabled(fake->group, 0));
	for (unsigned int i = 1; i < COUNT; i++) {
		assert_int_equal(uroce_stats_is_enabled(fake->group, i), fake->on[i]);
		if (fake->on[i])
			end += sprintf(end, "%s%u", end == text ? "" : " ", i);
	}
	return text;
}

static void optional_counters_start_off_and_switch_alone(void **state)
{
	assert_string_equal(enabled(), "");
	assert_ok(uroce_stats_switch(fake->group, INDICES(1, 63, 64, 129), true));
	assert_ok(uroce_stats_switch(fake->group, INDICES(65, 65, 1), true));
	assert_string_equal(enabled(), "1 63 64 65 129");
	assert_ok(uroce_stats_switch(fake->group, INDICES(64, 2, 1), false));
	assert_string_equal(enabled(), "63 65 129");
	assert_int_equal(fake->modifies, 7);
}

static void mandatory_or_unknown_counter_spoils_the_whole_request(void **state)
{
	assert_ok(uroce_stats_switch(fake->group, INDICES(1), true));
	assert_int_equal(uroce_stats_switch(fake->group, INDICES(2, 0), true), -EINVAL);
	assert_int_equal(uroce_stats_switch(fake->group, INDICES(2, COUNT), true), -EINVAL);
	assert_int_equal(uroce_stats_switch(fake->group, INDICES(1, 0), false), -EINVAL);
	assert_string_equal(enabled(), "1");
	assert_int_equal(fake->modifies, 1);
}

static void failing_modify_changes_nothing(void **state)
{
	assert_ok(uroce_stats_switch(fake->group, INDICES(1, 2, 70), true));
	fake->refused_index = 4;
	assert_int_equal(uroce_stats_switch(fake->group, INDICES(1, 3, 71, 4, 5), true), -EIO);
	assert_string_equal(enabled(), "1 2 70");
	fake->refused_index = 70;
	assert_int_equal(uroce_stats_switch(fake->group, INDICES(1, 3, 70, 2), false), -EIO);
	assert_string_equal(enabled(), "1 2 70");
}

/* Each thread has a counter of its own, and all fight over the last. Returns its mistakes. */
static void *switch_and_read(void *argument)
{
	unsigned int own = (uintptr_t)argument;
	uintptr_t mistakes = 0;
	intptr_t last = 0;

	for (unsigned int round = 0; round <= 2000; round++) {
		bool on = round % 2 == 0;
		intptr_t read;

		mistakes += uroce_stats_switch(fake->group, INDICES(own, COUNT - 1), on) != 0;
		mistakes += uroce_stats_is_enabled(fake->group, own) != on;
		read = snapshot();
		mistakes += read <= last;
		last = read;
		mistakes += uroce_stats_set_lifespan(fake->group, round % 3) != 0;
	}
	return (void *)mistakes;
}

static void threads_that_switch_at_once_lose_no_switch(void **state)
{
	pthread_t threads[THREADS];

	for (uintptr_t i = 0; i < THREADS; i++)
		assert_ok(pthread_create(&threads[i], NULL, switch_and_read, (void *)(i + 1)));
	FOR_EACH (thread, threads)
		assert_returns(*thread, 0);
	assert_string_equal(enabled(), "1 2 3 4 129");
}

TOPIC("stats_cache", fixture_test(snapshot_lives_ten_ms_however_often_it_is_read),
      fixture_test(lifespan_runs_from_always_fresh_to_ten_seconds),
      fixture_test(slow_refresh_is_not_born_stale),
      fixture_test(switch_or_new_lifespan_discards_the_snapshot),
      fixture_test(one_engines_values_are_fresh_and_leave_the_snapshot),
      fixture_test(failure_is_not_kept_and_stays_in_its_group),
      fixture_test(readers_share_a_slow_refresh_which_delays_no_other_group),
      fixture_test(optional_counters_start_off_and_switch_alone),
      fixture_test(mandatory_or_unknown_counter_spoils_the_whole_request),
      fixture_test(failing_modify_changes_nothing),
      fixture_test(threads_that_switch_at_once_lose_no_switch))
