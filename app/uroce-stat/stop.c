/* SPDX-License-Identifier: BSD-3-Clause */
#include "stop.h"

#include <signal.h>
#include <time.h>

#include "base/host.h"

/* A signal that comes just before a sleep is seen this late. */
#define LONGEST_SLEEP (250 * NS_PER_MS)

static volatile sig_atomic_t stop_asked;

static void ask_stop(int number)
{
	stop_asked = 1;
}

void catch_stop_signals(void)
{
	signal(SIGINT, ask_stop);
	signal(SIGTERM, ask_stop);
	/* nohup has it ignored. */
	if (signal(SIGHUP, ask_stop) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
}

bool stop_is_asked(void)
{
	return stop_asked;
}

bool sleep_until(uint64_t time)
{
	for (uint64_t now = host_monotonic_ns(); now < time && !stop_asked;
	     now = host_monotonic_ns()) {
		uint64_t left = time - now;

		nanosleep(
			&(struct timespec){.tv_nsec = left < LONGEST_SLEEP ? left : LONGEST_SLEEP},
			NULL);
	}
	return !stop_asked;
}
