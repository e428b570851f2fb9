/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that closes all its descriptors closes ours too. */
#include <limits.h>
#include <unistd.h>

#include "verbs/device/device.h"
#include "verbs/process/sentinels.h"
#include "verbs/shim/interpose.h"

static void before_closing(unsigned int first, unsigned int last)
{
	if (sentinels_are_swept(first, last))
		runtime_abandon();
}

INTERPOSE(int, close, (int descriptor))
{
	/* This thread's latest run of consecutive descriptors, which a loop closes. */
	static _Thread_local __attribute__((tls_model("initial-exec"))) unsigned int first, last;

	if ((unsigned int)descriptor != last + 1)
		first = descriptor;
	last = descriptor;
	before_closing(first, last);
	return NEXT(close)(descriptor);
}

INTERPOSE(void, closefrom, (int first))
{
	before_closing(first, INT_MAX);
	NEXT(closefrom)(first);
}

INTERPOSE(int, close_range, (unsigned int first, unsigned int last, int flags))
{
	if (!(flags & CLOSE_RANGE_CLOEXEC))
		before_closing(first, last);
	return NEXT(close_range)(first, last, flags);
}
