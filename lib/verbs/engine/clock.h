/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CLOCK_MONOTONIC to within microseconds, at less cost. Reading the real clock would be a fifth of
 * a post. So the lock's owner reads it only now and then, and adds the TSC's cycles since.
 */
#pragma once

#include "verbs/engine/lock.h"

struct clock_reading {
	uint64_t cycles;
	uint64_t ns;
};

struct tsc_clock {
	const struct engine_lock *lock; /* protects the rest */
	struct clock_reading first;
	struct clock_reading latest;
	uint64_t ns_per_cycle; /* in fixed point, from the two readings; 0 until it is known */
	uint64_t last_now;
};

/* The `now` of a struct uroce_clock whose context is a struct tsc_clock. Safe from any thread. */
uint64_t tsc_clock_now(void *context);
