/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A yield is the cheapest way to let another poller run. But it hands a whole time slice to a
 * thread that computes. So a thread sleeps instead for a while, if its yields keep being long and
 * the device's processes do little on its CPU meanwhile.
 */
#include <sched.h>

#include "base/host.h"
#include "uroce_times.h"
#include "verbs/engine/progress.h"

#define LONG_YIELD_NS (500 * NS_PER_US)
/* Pollers that sleep instead get a step's work done about this often. */
#define SLEEPERS_STEP_NS (5 * NS_PER_US)
#define MAX_WASTED_YIELDS 4
#define PAUSE_NS (200 * NS_PER_MS)

static _Thread_local struct {
	uint64_t took_ns;      /* its latest yield, until that is judged */
	uint32_t steps_before; /* on its CPU, before that yield */
	unsigned int wasted;   /* yields in a row */
	uint64_t sleeps_until;
} self __attribute__((tls_model("initial-exec")));

bool progress_should_yield(struct progress *progress, uint64_t now)
{
	uint32_t steps = 0;

	if (progress->local_link != NULL)
		steps = uroce_local_count_cpu_steps(progress->local_link, 0);
	if (self.took_ns != 0) {
		if (self.took_ns < LONG_YIELD_NS ||
		    steps - self.steps_before >= self.took_ns / SLEEPERS_STEP_NS)
			self.wasted = 0;
		else if (++self.wasted >= MAX_WASTED_YIELDS)
			self.sleeps_until = now + PAUSE_NS;
	}
	self.took_ns = 0;
	self.steps_before = steps;
	return now >= self.sleeps_until;
}

void progress_wait(const struct progress_wait *wait)
{
	uint64_t began;

	if (wait->futex != NULL) {
		uroce_local_wait(wait->futex, wait->ticket, wait->ns);
		return;
	}
	began = host_monotonic_ns();
	sched_yield();
	self.took_ns = host_monotonic_ns() - began;
}
