/* SPDX-License-Identifier: BSD-3-Clause */
/* Disables thread cancellation for the length of a block. */
#pragma once

#include <pthread.h>

static inline int cancel_disable(void)
{
	int state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);
	return state;
}

static inline void cancel_restore(const int *state)
{
	pthread_setcancelstate(*state, NULL);
}

/*
 * Declare this first in a block that makes system calls within an engine's step. A program may
 * cancel a thread that only polls, and the thread must not end while it owns the engine.
 */
#define UNCANCELLABLE                                                                              \
	const int cancel_state __attribute__((cleanup(cancel_restore), unused)) = cancel_disable()
