/* SPDX-License-Identifier: BSD-3-Clause */
/*
 * A mark on an open file, which shows whether a descriptor is still ours or the program has closed
 * it and reused its number. All eventfds have one inode, so the mark is the signal of F_SETSIG,
 * which is never sent without O_ASYNC.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/eventfd.h>

#define FD_MARK SIGSTKFLT

/* Returns `descriptor`. If that is negative, errno stays as it is. */
static inline int fd_mark(int descriptor)
{
	if (descriptor >= 0)
		fcntl(descriptor, F_SETSIG, FD_MARK);
	return descriptor;
}

static inline bool fd_is_marked(int descriptor)
{
	return fcntl(descriptor, F_GETSIG) == FD_MARK;
}

/* Makes a marked eventfd semaphore. Fails as eventfd does. */
static inline int marked_eventfd_open(void)
{
	return fd_mark(eventfd(0, EFD_CLOEXEC | EFD_SEMAPHORE));
}
