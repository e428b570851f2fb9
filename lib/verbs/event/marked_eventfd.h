/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An eventfd semaphore that can be told from whatever has its number after the program has closed
 * it. All eventfds have one inode, so the mark is their signal for O_ASYNC, which they never send.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/eventfd.h>

#define EVENTFD_MARK SIGSTKFLT

/* Fails as eventfd does. */
static inline int marked_eventfd_open(void)
{
	int descriptor = eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE);

	if (descriptor >= 0)
		fcntl(descriptor, F_SETSIG, EVENTFD_MARK);
	return descriptor;
}

static inline bool marked_eventfd_is_open(int descriptor)
{
	return fcntl(descriptor, F_GETSIG) == EVENTFD_MARK;
}
