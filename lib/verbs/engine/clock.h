/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CLOCK_MONOTONIC to within microseconds, at less cost. Reading the real clock would be a fifth of
 * a post. So the lock's owner reads it only now and then, and adds the TSC's cycles since. On
 * arm64 the TSC is the generic timer, whose rate may be anything from 1 MHz to 1 GHz.
 */
#pragma once

#include <rte_common.h>

#include "uroce_times.h"
#include "verbs/engine/lock.h"

/* An estimate lasts for this time and this many cycles at most, in case the rate is wrong. */
#define CLOCK_ESTIMATE_NS (100 * NS_PER_US)
#define CLOCK_ESTIMATE_CYCLES (UINT64_C(1) << 18)
/* The two readings must be this far apart to give a rate. */
#define CLOCK_CALIBRATION_NS NS_PER_MS
#define CLOCK_FRACTION_BITS 32

struct clock_reading {
	uint64_t cycles;
	uint64_t ns;
};

struct tsc_clock {
	const struct engine_lock *lock; /* protects the rest */
	struct clock_reading first;
	struct clock_reading latest;
	uint64_t ns_per_cycle;	  /* in fixed point, from the two readings */
	uint64_t estimate_cycles; /* how long `latest` serves; 0 until the rate is known */
	uint64_t last_now;
};

/* The `now` of a struct uroce_clock whose context is a struct tsc_clock. Safe from any thread. */
uint64_t tsc_clock_now(void *context);

/* Takes a new reading of the real clock and the TSC. */
static inline void tsc_clock_set(struct tsc_clock *clock, struct clock_reading reading)
{
	struct clock_reading *first = &clock->first;

	clock->latest = reading;
	if (first->ns == 0 || reading.cycles <= first->cycles) {
		*first = reading;
	} else if (reading.ns - first->ns >= CLOCK_CALIBRATION_NS) {
		unsigned __int128 rate = (unsigned __int128)(reading.ns - first->ns)
					 << CLOCK_FRACTION_BITS;
		uint64_t cycles;

		rate /= reading.cycles - first->cycles;
		clock->ns_per_cycle = RTE_MIN(rate, (unsigned __int128)UINT64_MAX);
		cycles = rate != 0
				 ? (CLOCK_ESTIMATE_NS << CLOCK_FRACTION_BITS) / clock->ns_per_cycle
				 : 0;
		clock->estimate_cycles = RTE_MIN(cycles, CLOCK_ESTIMATE_CYCLES);
	}
}

/* Gives the time at which the TSC showed `cycles`. Returns false if that takes a new reading. */
static inline bool tsc_clock_estimate(const struct tsc_clock *clock, uint64_t cycles, uint64_t *ns)
{
	cycles -= clock->latest.cycles;
	*ns = clock->latest.ns + (cycles * clock->ns_per_cycle >> CLOCK_FRACTION_BITS);
	return cycles < clock->estimate_cycles;
}
