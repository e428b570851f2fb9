/* SPDX-License-Identifier: BSD-3-Clause */
/* Waits that SIGINT, SIGTERM or stop_request end. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "control_value.h"
#include "log.h"
#include "stop.h"

/* Neither descriptor is ever read, so once readable it stays so, for every thread. */
static int signals = -1;
static int requests = -1;

int stop_init(void)
{
	sigset_t set;

	/* A reader that leaves, such as a telemetry client, must not end the process. */
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&set);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signals = signalfd(-1, &set, SFD_CLOEXEC);
	requests = eventfd(0, EFD_CLOEXEC);
	if (signals < 0 || requests < 0)
		return log_failure("can't watch for signals: %s", strerror(errno));
	return 0;
}

void stop_request(void)
{
	eventfd_write(requests, 1);
}

bool stop_requested(void)
{
	return stop_wait(-1, 0) == WAKE_STOP;
}

enum stop_wake stop_wait(int descriptor, uint64_t deadline)
{
	struct pollfd watched[] = {
		{.fd = signals, .events = POLLIN},
		{.fd = requests, .events = POLLIN},
		{.fd = descriptor, .events = POLLIN},
	};
	int ready;

	do {
		uint64_t now = host_monotonic_ns();
		uint64_t left = deadline > now ? deadline - now : 0;
		struct timespec timeout = {left / NS_PER_SECOND, left % NS_PER_SECOND};

		ready = ppoll(watched, 3, deadline == STOP_NEVER ? NULL : &timeout, NULL);
	} while (ready < 0 && errno == EINTR);
	if (ready < 0 || watched[0].revents != 0 || watched[1].revents != 0)
		return WAKE_STOP;
	return ready > 0 ? WAKE_READABLE : WAKE_DEADLINE;
}
