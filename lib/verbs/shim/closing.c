/* SPDX-License-Identifier: BSD-3-Clause */
/* A program that closes all its descriptors closes ours too. */
#include <limits.h>
#include <unistd.h>

#include "../runtime.h"
#include "interpose.h"

INTERPOSE(int, close, (int descriptor))
{
	runtime_before_close(descriptor, descriptor);
	return NEXT(close)(descriptor);
}

INTERPOSE(void, closefrom, (int first))
{
	runtime_before_close(first, INT_MAX);
	NEXT(closefrom)(first);
}

INTERPOSE(int, close_range, (unsigned int first, unsigned int last, int flags))
{
	if (!(flags & CLOSE_RANGE_CLOEXEC))
		runtime_before_close(first, last);
	return NEXT(close_range)(first, last, flags);
}
