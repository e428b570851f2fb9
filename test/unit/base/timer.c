/* SPDX-License-Identifier: BSD-3-Clause */
/* The timer wheel, on a clock that the test moves. */
#include "base/timer.h"

#include <string.h>

#include "runner.h"

#define TICK (UINT64_C(1) << WHEEL_TICK_BITS)

static struct wheel wheel;
static uint64_t now;

static struct probe {
	struct timer timer;
	uint64_t due; /* 0: the timer must not fire */
	unsigned int fired;
} probes[64];

static void record_expiry(struct timer *timer)
{
	struct probe *probe = (struct probe *)timer;

	assert_in_range(probe->due, 1, now);
	probe->due = 0;
	probe->fired++;
}

static void set_probe(struct probe *probe, uint64_t duration)
{
	probe->due = now + duration;
	timer_set(&wheel, &probe->timer, probe->due);
}

static void reset_wheel(void)
{
	now = 1000 * SECONDS;
	memset(&wheel, 0, sizeof(wheel));
	wheel.tick = now / TICK;
	FOR_EACH (probe, probes)
		*probe = (struct probe){.timer.expired = record_expiry};
}

static unsigned int advance(uint64_t duration)
{
	now += duration;
	return wheel_run(&wheel, now);
}

static void timer_fires_once_and_on_time(void **state)
{
	static const uint64_t durations[] = {1, TICK, MS, WHEEL_SLOTS * TICK, 10 * SECONDS};

	FOR_EACH (duration, durations) {
		reset_wheel();
		set_probe(probes, *duration);
		assert_int_equal(advance(*duration - 1), 0);
		assert_int_equal(advance(TICK + 1), 1);
		assert_int_equal(advance(SECONDS), 0);
		assert_int_equal(wheel_next(&wheel), UINT64_MAX);
	}
}

static void remove_the_other_and_start_again(struct timer *timer)
{
	struct probe *probe = (struct probe *)timer;

	record_expiry(timer);
	timer_remove(&probes[probe == probes].timer);
	set_probe(probe, 0);
}

static void handler_may_remove_and_set_timers(void **state)
{
	reset_wheel();
	for (unsigned int i = 0; i < 2; i++) {
		probes[i].timer.expired = remove_the_other_and_start_again;
		set_probe(&probes[i], MS);
	}
	assert_int_equal(advance(2 * MS), 1);
	assert_int_equal(advance(TICK), 1);
	assert_int_equal(probes[0].fired * probes[1].fired, 0);
}

static uint64_t any_duration(uint64_t *seed)
{
	return random_below(seed, UINT64_C(1) << random_below(seed, 31));
}

static void random_use_fires_each_timer_within_two_ticks(void **state)
{
	uint64_t seed = 1, fired = 0;

	reset_wheel();
	for (unsigned int round = 0; round < 50000; round++) {
		struct probe *chosen = &probes[random_below(&seed, COUNT_OF(probes))];
		uint32_t action = random_below(&seed, 8);

		if (action == 0) {
			timer_stop(&chosen->timer);
			chosen->due = 0;
		} else if (action == 1) {
			timer_remove(&chosen->timer);
			chosen->due = 0;
		} else {
			set_probe(chosen, any_duration(&seed));
		}
		fired += advance(any_duration(&seed) / 8);
		FOR_EACH (probe, probes)
			if (probe->due != 0) {
				assert_true(now < probe->due + 2 * TICK);
				assert_in_range(wheel_next(&wheel), now + 1, probe->due + 2 * TICK);
			}
	}
	assert_true(fired > 10000);
}

TOPIC("base_timer", cmocka_unit_test(timer_fires_once_and_on_time),
      cmocka_unit_test(handler_may_remove_and_set_timers),
      cmocka_unit_test(random_use_fires_each_timer_within_two_ticks))
