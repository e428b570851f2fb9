/* SPDX-License-Identifier: BSD-3-Clause */
/* Catches the signals that stop a command. */
#include "stop.h"

#include <signal.h>
#include <time.h>

#include "base/host.h"

/* A signal that comes just before a sleep is seen this late. */
#define MAX_SLEEP_NS (250 * NS_PER_MS)

static volatile sig_atomic_t has_stop_signal;

static void on_stop_signal(int number)
{
	has_stop_signal = 1;
}

void catch_stop_signals(void)
{
	signal(SIGINT, on_stop_signal);
	signal(SIGTERM, on_stop_signal);
	/* Under nohup, SIGHUP stays ignored. */
	if (signal(SIGHUP, on_stop_signal) == SIG_IGN)
		signal(SIGHUP, SIG_IGN);
}

bool stop_requested(void)
{
	return has_stop_signal;
}

bool sleep_until(uint64_t time)
{
	for (uint64_t now = host_monotonic_ns(); now < time && !has_stop_signal;
	     now = host_monotonic_ns()) {
		uint64_t left = time - now;

		nanosleep(&(struct timespec){.tv_nsec = left < MAX_SLEEP_NS ? left : MAX_SLEEP_NS},
			  NULL);
	}
	return !has_stop_signal;
}
