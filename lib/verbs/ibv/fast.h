/* SPDX-License-Identifier: BSD-3-Clause */
/* Holding the engine to post or to poll, at the least cost. */
#pragma once

#include "verbs/engine/progress.h"
#include "base/cancel.h"
#include "verbs/ibv/objects.h"

/* Returns what fast_leave needs. Only a DPDK port can reach a cancellation point unguarded. */
static inline int fast_enter(void)
{
	int cancel_state = likely(runtime.chain.local != NULL) ? -1 : cancel_disable();

	hold_take();
	return cancel_state;
}

static inline void fast_leave(int cancel_state)
{
	hold_release();
	if (unlikely(cancel_state >= 0))
		cancel_restore(&cancel_state);
}
