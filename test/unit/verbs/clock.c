/* SPDX-License-Identifier: BSD-3-Clause */
/* The verbs library's clock, on counters of the rates that processors have. */
#include "verbs/engine/clock.h"
#include "runner.h"

static const uint64_t rates[] = {1000000, 24000000, 25000000, 121875000, 1000000000, 5000000000};

static uint64_t cycles_at(uint64_t ns, uint64_t hz)
{
	return 12345 + (unsigned __int128)ns * hz / (unsigned __int128)SECONDS;
}

static struct tsc_clock calibrated(uint64_t hz, uint64_t until)
{
	struct tsc_clock clock = {0};

	tsc_clock_set(&clock, (struct clock_reading){cycles_at(SECONDS, hz), SECONDS});
	tsc_clock_set(&clock, (struct clock_reading){cycles_at(until, hz), until});
	return clock;
}

static void estimate_is_right_to_a_cycle_at_any_rate(void **state)
{
	FOR_EACH (hz, rates) {
		const struct tsc_clock clock = calibrated(*hz, 2 * SECONDS);
		uint64_t ns;

		runner_case("%lu Hz", *hz);
		for (uint64_t now = 2 * SECONDS; now < 2 * SECONDS + 50 * US; now += 777) {
			assert_true(tsc_clock_estimate(&clock, cycles_at(now, *hz), &ns));
			assert_in_range(ns, now - SECONDS / *hz - 2, now + 1);
		}
	}
}

static void estimate_lasts_100_us_at_most(void **state)
{
	FOR_EACH (hz, rates) {
		const struct tsc_clock clock = calibrated(*hz, 2 * SECONDS);
		uint64_t ns;

		runner_case("%lu Hz", *hz);
		assert_false(
			tsc_clock_estimate(&clock, cycles_at(2 * SECONDS + 101 * US, *hz), &ns));
		assert_false(tsc_clock_estimate(&clock, clock.latest.cycles - 1, &ns));
	}
}

static void readings_within_a_millisecond_give_no_rate(void **state)
{
	const struct tsc_clock clock = calibrated(24000000, SECONDS + 999 * US);
	uint64_t ns;

	assert_false(tsc_clock_estimate(&clock, clock.latest.cycles, &ns));
}

TOPIC("verbs_clock", cmocka_unit_test(estimate_is_right_to_a_cycle_at_any_rate),
      cmocka_unit_test(estimate_lasts_100_us_at_most),
      cmocka_unit_test(readings_within_a_millisecond_give_no_rate))
