/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/engine/clock.h"

#include <rte_common.h>
#include <rte_cycles.h>

#include "base/host.h"

/* About 100 us. This also bounds the error that a wrong rate can cause. */
#define CYCLES_BETWEEN_READINGS (UINT64_C(1) << 18)
/* The two readings must be this far apart to give a rate. */
#define CALIBRATION_NS NS_PER_MS
#define FRACTION_BITS 32

static __rte_noinline uint64_t read_real_clock(struct tsc_clock *clock)
{
	struct clock_reading *first = &clock->first;
	struct clock_reading *latest = &clock->latest;

	latest->ns = host_monotonic_ns();
	latest->cycles = rte_rdtsc();
	if (first->ns == 0 || latest->cycles <= first->cycles) {
		*first = *latest;
	} else if (latest->ns - first->ns >= CALIBRATION_NS) {
		unsigned __int128 rate = (unsigned __int128)(latest->ns - first->ns)
					 << FRACTION_BITS;

		rate /= latest->cycles - first->cycles;
		clock->ns_per_cycle = RTE_MIN(rate, (unsigned __int128)1 << FRACTION_BITS);
	}
	return latest->ns;
}

uint64_t tsc_clock_now(void *context)
{
	struct tsc_clock *clock = context;
	uint64_t cycles;
	uint64_t ns;

	if (unlikely(!engine_lock_is_mine(clock->lock)))
		return host_monotonic_ns();
	cycles = rte_rdtsc() - clock->latest.cycles;
	if (likely(cycles < CYCLES_BETWEEN_READINGS && clock->ns_per_cycle != 0))
		ns = clock->latest.ns + (cycles * clock->ns_per_cycle >> FRACTION_BITS);
	else
		ns = read_real_clock(clock);
	/* An estimate may have run ahead of the real clock, and time must not go back. */
	clock->last_now = RTE_MAX(clock->last_now, ns);
	return clock->last_now;
}
