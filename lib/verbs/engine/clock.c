/* SPDX-License-Identifier: BSD-3-Clause */
#include "verbs/engine/clock.h"

#include <rte_common.h>
#include <rte_cycles.h>

#include "base/host.h"

static __rte_noinline uint64_t read_real_clock(struct tsc_clock *clock)
{
	uint64_t ns = host_monotonic_ns();

	tsc_clock_set(clock, (struct clock_reading){.cycles = rte_rdtsc(), .ns = ns});
	return ns;
}

uint64_t tsc_clock_now(void *context)
{
	struct tsc_clock *clock = context;
	uint64_t ns;

	if (unlikely(!engine_lock_is_mine(clock->lock)))
		return host_monotonic_ns();
	if (unlikely(!tsc_clock_estimate(clock, rte_rdtsc(), &ns)))
		ns = read_real_clock(clock);
	/* An estimate may have run ahead of the real clock, and time must not go back. */
	clock->last_now = RTE_MAX(clock->last_now, ns);
	return clock->last_now;
}
