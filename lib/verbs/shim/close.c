/* SPDX-License-Identifier: BSD-3-Clause */
/* Hooks on close, to notice a program that closes all its descriptors, and so the device's too. */
#include <limits.h>
#include <unistd.h>

#include "verbs/process/handlers.h"
#include "verbs/shim/interpose.h"

INTERPOSE(int, close, (int descriptor))
{
	/* The latest run of consecutive descriptors that this thread has closed, as a loop does. */
	static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned int first, last;

	if ((unsigned int)descriptor != last + 1)
		first = descriptor;
	last = descriptor;
	process_before_close(first, last);
	return NEXT(close)(descriptor);
}

INTERPOSE(void, closefrom, (int first))
{
	process_before_close(first, INT_MAX);
	NEXT(closefrom)(first);
}

INTERPOSE(int, close_range, (unsigned int first, unsigned int last, int flags))
{
	if (!(flags & CLOSE_RANGE_CLOEXEC))
		process_before_close(first, last);
	return NEXT(close_range)(first, last, flags);
}
