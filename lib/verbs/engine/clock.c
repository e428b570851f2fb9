/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * CLOCK_MONOTONIC is a fifth of the cost of a post. So the engine's holder reads it only now and
 * then, and adds the processor's cycles since. Their rate is learnt on the way.
 */
#include "verbs/engine/clock.h"

#include <rte_common.h>
#include <rte_cycles.h>

#include "base/host.h"
#include "verbs/engine/lock.h"

/* Some 100 us, which also bounds the harm of a rate that is wrong. */
#define CYCLES_BETWEEN_READINGS (UINT64_C(1) << 18)
#define SCALE_SHIFT 32

struct reading {
	uint64_t cycles;
	uint64_t ns;
};

static struct reading first;
static struct reading latest;
static uint64_t scale; /* nanoseconds in a cycle; 0 until it is known */
static uint64_t last_answer;

static __rte_noinline uint64_t read_again(void)
{
	latest.ns = host_monotonic_ns();
	latest.cycles = rte_rdtsc();
	if (first.ns == 0 || latest.cycles <= first.cycles)
		first = latest;
	else if (latest.ns - first.ns >= NS_PER_MS)
		scale = RTE_MIN(((unsigned __int128)(latest.ns - first.ns) << SCALE_SHIFT) /
					(latest.cycles - first.cycles),
				(unsigned __int128)1 << SCALE_SHIFT);
	return latest.ns;
}

static uint64_t now(void *context)
{
	uint64_t cycles;
	uint64_t ns;

	if (unlikely(!hold_is_mine()))
		return host_monotonic_ns();
	cycles = rte_rdtsc() - latest.cycles;
	ns = likely(cycles < CYCLES_BETWEEN_READINGS && scale != 0)
		     ? latest.ns + (cycles * scale >> SCALE_SHIFT)
		     : read_again();
	last_answer = RTE_MAX(last_answer, ns);
	return last_answer;
}

const struct uroce_clock runtime_clock = {.now = now};
