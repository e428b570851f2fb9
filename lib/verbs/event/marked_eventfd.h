/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * An eventfd semaphore with a mark, which shows whether its number still means this eventfd or the
 * program has closed and reused it. All eventfds have one inode, so the mark is the signal of
 * F_SETSIG, which an eventfd never sends.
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
